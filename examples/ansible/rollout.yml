# ansible-playbook -i INVENTORY rollout.yml -e agent_bundles_ref=TAG
# Moves the group `canary` to that ref of the project, and the other hosts only if no canary has failed.
- name: Roll the project out to the canaries
  hosts: canary
  gather_facts: false
  any_errors_fatal: true
  roles:
    - role: agent_bundles
      vars:
        # A canary that a gate has kept on its old release has not tried the new one.
        agent_bundles_fail_on_gate: true

- name: Roll the project out to the other hosts
  hosts: all:!canary
  gather_facts: false
  roles:
    - agent_bundles
