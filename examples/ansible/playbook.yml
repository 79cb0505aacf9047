# ansible-playbook -i INVENTORY playbook.yml [--check]
- name: Keep the agents of every host up to date
  hosts: all
  gather_facts: false
  roles:
    - agent_bundles
