all:
  hosts:
    web-1.example.com:
    web-2.example.com:
  vars:
    agent_bundles_locations:
      - /srv/shop/current/plugins
