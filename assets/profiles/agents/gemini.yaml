# Gemini CLI.
version: 1
files:
  - name: gemini-state
    paths: "~/.gemini/**"
    overrides: agent-logins
    decision: allow
  - name: gemini-skills
    paths: ["~/.gemini/{skills,commands,agents,extensions,GEMINI.md}/**", "~/.agents/skills/**"]
    follow_links: true
    operations: read
    decision: allow
network:
  - {name: gemini-model, hosts: ["@models", "generativelanguage.googleapis.com:443", "cloudcode-pa.googleapis.com:443"], decision: allow}
  - {name: gemini-sign-in, hosts: ["accounts.google.com:443", "oauth2.googleapis.com:443", "www.googleapis.com:443"], decision: allow}
  - name: gemini-telemetry
    hosts: play.googleapis.com
    decision: deny
    quiet: true
    reason: telemetry and updates are off inside the sandbox
environment:
  allow: ["GEMINI_*", GOOGLE_API_KEY, "GOOGLE_GEMINI_*", "GOOGLE_GENAI_*", GOOGLE_CLOUD_PROJECT, GOOGLE_CLOUD_LOCATION]
