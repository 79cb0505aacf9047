groups:
  - name: agent-bundles
    rules:
      - alert: AgentDrifting
        expr: time() - agent_bundles_drift_since_timestamp_seconds > 86400 unless agent_bundles_pinned == 1
        annotations:
          summary: "{{ $labels.agent }} has been missing, in conflict or behind for a day"
      - alert: AgentUnchecked
        expr: agent_bundles_check_success == 0
        for: 2h
        annotations:
          summary: "{{ $labels.agent }} cannot be compared with its bundle"
      - alert: AgentNotReloaded
        expr: agent_bundles_reload_due == 1
        for: 1h
        annotations:
          summary: "{{ $labels.agent }} has changed, and its reload command fails"
      - alert: AgentMetricsStale
        expr: time() - agent_bundles_last_check_timestamp_seconds > 7200
        annotations:
          summary: "agent status has given no figures for two hours"
