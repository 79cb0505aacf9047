# The program, which must already be on the host.
agent_bundles_program: agent

# What to register: absolute paths on the host, or index URLs. Other registrations are left alone.
# A private index takes a token from `network.tokens`, not a login in its URL.
agent_bundles_locations: []

# Set for every command: AGENT_BUNDLES_HOME, say, or a token's variable.
agent_bundles_environment: {}

# Whether a conflict fails the host. Either way it is shown, and everything else has been applied.
agent_bundles_fail_on_conflict: false
