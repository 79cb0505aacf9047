- name: Read the registry
  ansible.builtin.command:
    argv: "{{ agent_bundles_command + ['registry', 'list', '--format', 'json'] }}"
  environment: "{{ agent_bundles_environment }}"
  register: agent_bundles_registry
  check_mode: false
  changed_when: false
  # One broken drop-in file must not hold back the other agents. The upgrade reports it.
  failed_when: (agent_bundles_registry.stdout | default('{}', true) | from_json).registry is not defined

- name: Register the bundles
  ansible.builtin.command:
    argv: "{{ agent_bundles_command + ['registry', 'add', '--format', 'json'] + agent_bundles_unregistered }}"
  environment: "{{ agent_bundles_environment }}"
  when: agent_bundles_unregistered | length > 0 and not ansible_check_mode
  register: agent_bundles_added
  # `agent` may store a location in another spelling, so only the registry itself says whether it is new.
  changed_when: >-
    (agent_bundles_added.stdout | from_json).registry.registrations | default([]) | map(attribute='location')
    | list != agent_bundles_registered
  failed_when: (agent_bundles_added.stdout | from_json).registry is not defined

- name: Check what would be registered
  ansible.builtin.command:
    argv: "{{ agent_bundles_command + ['registry', 'list', '--format', 'json'] }}"
  environment: "{{ agent_bundles_environment | combine(agent_bundles_stand_in) }}"
  when: agent_bundles_unregistered | length > 0 and ansible_check_mode
  register: agent_bundles_trial
  check_mode: false
  changed_when: false
  failed_when: >-
    (agent_bundles_trial.stdout | from_json).registry.registrations | selectattr('state', 'eq', 'missing')
    | selectattr('location', 'in', agent_bundles_unregistered) | list | length > 0

- name: Show what would be registered
  ansible.builtin.debug:
    var: agent_bundles_unregistered
  when: agent_bundles_unregistered | length > 0 and ansible_check_mode
  changed_when: true

- name: Install and upgrade the agents
  ansible.builtin.command:
    argv: >-
      {{ agent_bundles_command + ['upgrade', '--all', '--install', '--yes', '--format', 'json']
         + (['--hold-risky'] if agent_bundles_hold_risky | bool else [])
         + (['--dry-run'] if ansible_check_mode else []) }}
  environment: >-
    {{ agent_bundles_environment
       | combine(agent_bundles_stand_in if ansible_check_mode and agent_bundles_unregistered | length > 0 else {}) }}
  register: agent_bundles_upgrade
  check_mode: false
  changed_when: agent_bundles_agents | selectattr('changed') | list | length > 0
  # Later tasks decide, so that one agent's failure hides neither another's change nor its conflict.
  failed_when: false

- name: Show the warnings
  ansible.builtin.debug:
    msg: "{{ agent_bundles_upgrade.stderr_lines }}"
  when: agent_bundles_upgrade.rc in [0, 3] and agent_bundles_upgrade.stderr | length > 0

- name: Show the conflicts
  ansible.builtin.debug:
    msg: "{{ item.changes | selectattr('class', 'eq', 'conflict') | list }}"
  loop: "{{ agent_bundles_in_conflict }}"
  loop_control:
    label: "agent resolve {{ item.slug }}"

- name: Show the risks of the agents that are held
  ansible.builtin.debug:
    msg: "{{ item.risks }}"
  loop: "{{ agent_bundles_held }}"
  loop_control:
    label: "{{ item.next | default('agent diff ' ~ item.slug) }}"

- name: Show the agents whose release is rejected
  ansible.builtin.debug:
    msg: "It stays behind until its bundle changes, or until: agent upgrade {{ item.slug }} --retry"
  loop: "{{ agent_bundles_rejected }}"
  loop_control:
    label: "{{ item.slug }}"

# Exit code 3 says that a conflict is left or a gate has stopped an agent, and that all else is applied.
- name: Fail if an agent could not be upgraded
  ansible.builtin.fail:
    msg: "{{ agent_bundles_upgrade.stderr | default('', true) or agent_bundles_upgrade.msg }}"
  when: agent_bundles_upgrade.rc not in [0, 3]

- name: Fail if a conflict is left
  ansible.builtin.fail:
    msg: "Conflicts wait for a person in: {{ agent_bundles_in_conflict | map(attribute='slug') | join(', ') }}"
  when: agent_bundles_fail_on_conflict | bool and agent_bundles_in_conflict | length > 0

- name: Fail if a gate has stopped an agent
  ansible.builtin.fail:
    msg: "Held or rejected: {{ agent_bundles_stopped | join(', ') }}"
  when: agent_bundles_fail_on_gate | bool and agent_bundles_stopped | length > 0
