# A shell on the host reads the tokens, so that they pass through no command line.
agent_bundles_command: >-
  {{ (['sh', '-c', 'set -a && . "$0" && exec "$@"', agent_bundles_token_file] if agent_bundles_token_file else [])
     + [agent_bundles_program] }}

# Paths are normalised as `agent` stores them, or check mode would take `plugins/` for new on every run.
# It never stores a login.
agent_bundles_wanted: >-
  {{ agent_bundles_locations | reject('search', '://') | map('normpath') | list
     + agent_bundles_locations | select('search', '://') | map('regex_replace', '://[^/]*@', '://') | list
     + ([agent_bundles_project_at_ref] if agent_bundles_project else []) }}

# The ref goes before any #subdirectory=. Registering it replaces the project's registration at another ref.
agent_bundles_project_at_ref: >-
  {{ agent_bundles_project.partition('#')[0] ~ '@' ~ agent_bundles_ref
     ~ agent_bundles_project.partition('#')[1:] | join }}

agent_bundles_registered: >-
  {{ (agent_bundles_registry.stdout | from_json).registry.registrations | map(attribute='location') | list }}

agent_bundles_unregistered: "{{ agent_bundles_wanted | reject('in', agent_bundles_registered) | list }}"

# Check mode registers nothing, so the search path stands in. It cannot hold a URL.
agent_bundles_stand_in:
  AGENT_BUNDLES_PATH: >-
    {{ ([agent_bundles_environment.AGENT_BUNDLES_PATH | default('')]
        + agent_bundles_unregistered | reject('search', '://') | list) | select | join(':') }}

# Each agent's report, for later tasks too.
agent_bundles_agents: "{{ (agent_bundles_upgrade.stdout | default('{}', true) | from_json).agents | default([]) }}"

agent_bundles_in_conflict: "{{ agent_bundles_agents | selectattr('drift', 'eq', 'conflict') | list }}"

agent_bundles_held: "{{ agent_bundles_agents | selectattr('held') | list }}"

agent_bundles_rejected: "{{ agent_bundles_agents | selectattr('rejected') | list }}"

agent_bundles_stopped: "{{ (agent_bundles_held + agent_bundles_rejected) | map(attribute='slug') | list }}"
