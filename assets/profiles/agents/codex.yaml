# Codex.
version: 1
files:
  # SQLite's shared memory does not cohere through FUSE. Runs share these databases, apart from those outside.
  - name: codex-databases
    paths: ["~/.codex/belay-sqlite/**", "${CODEX_HOME}/belay-sqlite/**", "${CODEX_SQLITE_HOME}/**"]
    shared: true
    decision: allow
  - name: codex-state
    paths: ["~/.codex/**", "${CODEX_HOME}/**"]
    overrides: agent-logins
    decision: allow
  - name: codex-skills
    paths: ["~/.codex/{skills,prompts,rules,AGENTS.md}/**", "~/.agents/skills/**"]
    follow_links: true
    operations: read
    decision: allow
network:
  - name: codex-telemetry
    hosts: [ab.chatgpt.com, "*.sentry.io", "*.statsig.com"]
    decision: deny
    quiet: true
    reason: telemetry and updates are off inside the sandbox
  - {name: codex-model, hosts: ["@models", "api.openai.com:443"], decision: allow}
  - {name: codex-sign-in, hosts: ["auth.openai.com:443", "chatgpt.com:443"], decision: allow}
environment:
  allow: ["OPENAI_*", "CODEX_*"]
# Codex moves on after ten seconds with a command still held.
options: {hold_agent: true}
