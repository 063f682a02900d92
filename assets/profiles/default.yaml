# The workspace is the agent's, but for secrets and what runs later. Home is closed but
# for what builds need. Unknown hosts and dangerous commands ask.
version: 1
extends: [system, toolchains, guards, basics]
files:
  - {name: workspace, paths: ["**", "${@git-common}/**"], decision: allow}
commands:
  - {name: dangerous, builtin: all}
  - {name: commands, match: "*", decision: allow}
dangerous_commands: {mode: smart}
network:
  - {name: registries, hosts: "@registries", decision: allow}
  - {name: base-url, hosts: "@models", decision: allow}
  - {name: unknown-host, hosts: "*", decision: ask, reason: no rule names this host}
sockets:
  - name: ssh-agent
    paths: "${SSH_AUTH_SOCK}"
    decision: ask
    reason: it signs and logs in with your keys, though it does not show them
mcp:
  - {name: tools, server: "*", decision: allow}
clipboard: ask
environment: {mode: deny-list}
