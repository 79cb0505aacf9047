# The program, which must already be on the host.
agent_bundles_program: agent

# What to register: absolute paths on the host, or index URLs. Other registrations are left alone.
# A private index takes a token from `network.tokens`, not a login in its URL.
agent_bundles_locations: []

# The git address of a project to follow, with no ref, and the tag, branch or commit to follow it at.
agent_bundles_project: ""
agent_bundles_ref: main

# Set for every command: AGENT_BUNDLES_HOME, say. Put no token here: Ansible writes these into a command line, which
# every user of the host can see.
agent_bundles_environment: {}

# The absolute path of a file on the host with a NAME=value line for each variable that `network.tokens` names.
# Write it with mode 0600, in a task with no_log.
agent_bundles_token_file: ""

# Whether a conflict fails the host. Either way it is shown, and everything else has been applied.
agent_bundles_fail_on_conflict: false

# Whether an agent with risky changes waits for a person, as with `hold_risky` in config.yaml.
agent_bundles_hold_risky: false

# Whether an agent that is held, or whose release was rejected, fails the host. Either way it is shown.
agent_bundles_fail_on_gate: false
