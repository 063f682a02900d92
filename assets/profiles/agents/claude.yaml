# Claude Code.
version: 1
files:
  - name: claude-state
    paths:
      - "~/{.claude/**,.claude.json,.claude.json.*/**}"
      - "${CLAUDE_CONFIG_DIR}/**"
      - "${XDG_CACHE_HOME}/{claude,claude-cli-nodejs}/**"
      - "${XDG_STATE_HOME}/claude/**"
    overrides: agent-logins
    decision: allow
  - name: claude-skills
    paths: ["~/.claude/{skills,commands,agents,rules,CLAUDE.md}/**", "${XDG_DATA_HOME}/claude/**"]
    follow_links: true
    operations: read
    decision: allow
  - name: claude-desktop
    paths: ["${XDG_DATA_HOME}/applications/**", "${XDG_CONFIG_HOME}/mimeapps.list*"]
    decision: deny
    quiet: true
    reason: a handler for its links would start it outside the sandbox
network:
  - {name: claude-model, hosts: ["@models", "api.anthropic.com:443"], decision: allow}
  - {name: claude-sign-in, hosts: ["claude.ai:443", "platform.claude.com:443", "console.anthropic.com:443"], decision: allow}
  - name: claude-telemetry
    hosts: [statsig.anthropic.com, "*.statsig.com", statsigapi.net, "*.sentry.io", "*.datadoghq.com", "*.growthbook.io", downloads.claude.ai]
    decision: deny
    quiet: true
    reason: telemetry and updates are off inside the sandbox
environment:
  allow: ["ANTHROPIC_*", "CLAUDE_*", IS_SANDBOX]
