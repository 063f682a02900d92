# opencode.
version: 1
files:
  # Its database is here, and SQLite's shared memory does not cohere through FUSE.
  - name: opencode-data
    paths: "${XDG_DATA_HOME}/opencode/**"
    shared: true
    overrides: agent-logins
    decision: allow
  - name: opencode-state
    paths: ["${XDG_CONFIG_HOME}/opencode/**", "${XDG_STATE_HOME}/opencode/**", "${XDG_CACHE_HOME}/opencode/**",
            "${XDG_DATA_HOME}/opentui/**"]
    decision: allow
  - name: opencode-skills
    paths: ["${XDG_CONFIG_HOME}/opencode/{skill,skills,command,commands,agent,agents,AGENTS.md}/**", "~/.claude/{skills,CLAUDE.md}/**", "~/.agents/skills/**"]
    follow_links: true
    operations: read
    decision: allow
network:
  - {name: opencode-model, hosts: ["@models", "models.dev:443", "opencode.ai:443", "models.opencode.ai:443"], decision: allow}
  - name: opencode-telemetry
    hosts: ["*.posthog.com", "*.sentry.io"]
    decision: deny
    quiet: true
    reason: telemetry and updates are off inside the sandbox
environment:
  allow: ["OPENCODE_*", "ANTHROPIC_*", "OPENAI_*", GEMINI_API_KEY, GOOGLE_GENERATIVE_AI_API_KEY]
