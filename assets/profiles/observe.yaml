# All is allowed and logged, secrets included. Use it with a program that you trust,
# and then let `belay policy learn` write the policy that it needs.
version: 1
extends: system
files:
  - {name: toolchains, paths: ["${@path}/**", "${@prefixes}/{lib,lib64,libexec,include,share}/**"], operations: read, decision: allow}
  - {name: observe, paths: ["**", "~/**", "${@git-common}/**"], decision: audit}
commands:
  - {name: observe, match: "*", decision: audit}
dangerous_commands: {mode: "off"}
network:
  - {name: observe, hosts: ["*", localhost], decision: audit}
sockets:
  - {name: observe, paths: "/**", decision: audit}
signals:
  - {name: observe, targets: run, decision: audit}
mcp:
  - {name: observe, server: "*", decision: audit}
clipboard: audit
environment: {mode: deny-list, allow: "*"}
