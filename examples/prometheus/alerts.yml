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
      - alert: AgentHeld
        expr: agent_bundles_held == 1
        for: 1h
        annotations:
          summary: "{{ $labels.agent }} has a risky upgrade that waits for approval"
      - alert: AgentReleaseRejected
        expr: agent_bundles_rejected == 1
        annotations:
          summary: "{{ $labels.agent }} was rolled back, and stays behind until its bundle changes"
      - alert: AgentHealthUnsettled
        expr: agent_bundles_health_due == 1
        for: 1h
        annotations:
          summary: "{{ $labels.agent }} runs a release that has neither passed its health check nor been rolled back"
      - alert: AgentMetricsStale
        expr: time() - agent_bundles_last_check_timestamp_seconds > 7200
        annotations:
          summary: "agent status has given no figures for two hours"
      # The rules above are silent when there are no figures. This one names each host that node_exporter answers for.
      - alert: AgentMetricsAbsent
        expr: >-
          (up{job="node"} == 1 unless on (instance) agent_bundles_last_check_timestamp_seconds)
          or absent(agent_bundles_last_check_timestamp_seconds)
        for: 1h
        annotations:
          summary: "there are no figures from agent status {{ $labels.instance }}"
