all:
  hosts:
    web-2.example.com:
    web-3.example.com:
  children:
    canary:
      hosts:
        web-1.example.com:
  vars:
    agent_bundles_project: git+https://example.com/acme/agents
