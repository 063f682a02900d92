# For code that you do not trust at all: an empty workspace that vanishes, nothing
# of home, no network, and little memory and CPU.
version: 1
extends: [system, basics]
commands:
  - {name: dangerous, builtin: all}
  - {name: commands, match: "*", decision: allow}
dangerous_commands: {mode: smart}
environment: {mode: allow-list}
clipboard: deny
limits: {memory: 256MB, cpu: 0.5}
options: {empty_workspace: true}
