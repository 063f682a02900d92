# US dollars for a million tokens, at the providers' standard rates.
# The first row whose pattern matches a model counts; * is any text.
# Cached tokens cost as much as input where a row gives no price for them.
version: 1
prices:
  - {models: ["claude-fable-5-1*", "claude-mythos-5-1*"], input: 10, output: 50, cache_read: 0.25, cache_write: 12.5}
  - {models: ["claude-fable-5*", "claude-mythos-5*"], input: 10, output: 50, cache_read: 1, cache_write: 12.5}
  - {models: ["claude-opus-5-5*"], input: 4, output: 20, cache_read: 0.2, cache_write: 5}
  - {models: ["claude-opus-4", "claude-opus-4-0", "claude-opus-4-1*", "claude-opus-4-2025*"], input: 15, output: 75, cache_read: 1.5, cache_write: 18.75}
  - {models: ["claude-opus-4-*", "claude-opus-5*"], input: 5, output: 25, cache_read: 0.5, cache_write: 6.25}
  - {models: ["claude-sonnet-5-5*"], input: 2, output: 10, cache_read: 0.1, cache_write: 2.5}
  - {models: ["claude-sonnet-5*"], input: 2, output: 10, cache_read: 0.2, cache_write: 2.5}
  - {models: ["claude-sonnet-4*"], input: 3, output: 15, cache_read: 0.3, cache_write: 3.75}
  - {models: ["claude-haiku-5-5*"], input: 0.1, output: 0.5, cache_read: 0.01, cache_write: 0.125}
  - {models: ["claude-haiku-4*"], input: 1, output: 5, cache_read: 0.1, cache_write: 1.25}

  - {models: ["gpt-6.1-sol*"], input: 2, output: 10, cache_read: 0.1, cache_write: 2.5}
  - {models: ["gpt-6.1-terra*"], input: 1, output: 5, cache_read: 0.05, cache_write: 1.25}
  - {models: ["gpt-6-sol*"], input: 2, output: 10, cache_read: 0.2, cache_write: 2.5}
  - {models: ["gpt-6-luna*"], input: 0.1, output: 0.5, cache_read: 0.01, cache_write: 0.125}
  - {models: ["gpt-5.6-sol*"], input: 5, output: 30, cache_read: 0.5, cache_write: 6.25}
  - {models: ["gpt-5.6-terra*"], input: 2, output: 12, cache_read: 0.2, cache_write: 2.5}
  - {models: ["gpt-5.6-luna*"], input: 0.2, output: 1.2, cache_read: 0.02, cache_write: 0.25}
  - {models: ["gpt-5.5", "gpt-5.5-2*"], input: 5, output: 30, cache_read: 0.5}
  - {models: ["gpt-5.4-mini*"], input: 0.75, output: 4.5, cache_read: 0.075}
  - {models: ["gpt-5.4-nano*"], input: 0.2, output: 1.25, cache_read: 0.02}
  - {models: ["gpt-5.4", "gpt-5.4-2*"], input: 2.5, output: 15, cache_read: 0.25}
  - {models: ["gpt-5.2", "gpt-5.2-2*", "gpt-5.2-codex", "gpt-5.3-codex"], input: 1.75, output: 14, cache_read: 0.175}
  - {models: ["gpt-5-mini*", "gpt-5.1-codex-mini"], input: 0.25, output: 2, cache_read: 0.025}
  - {models: ["gpt-5", "gpt-5-2*", "gpt-5-codex", "gpt-5.1*"], input: 1.25, output: 10, cache_read: 0.125}
  - {models: ["gpt-4.1", "gpt-4.1-2*"], input: 2, output: 8, cache_read: 0.5}
  - {models: ["gpt-4o-mini", "gpt-4o-mini-2*"], input: 0.15, output: 0.6, cache_read: 0.075}
  - {models: ["gpt-4o", "gpt-4o-2*"], input: 2.5, output: 10, cache_read: 1.25}

  - {models: ["gemini-3-pro-preview*", "gemini-3.1-pro*"], input: 2, output: 12, cache_read: 0.2}
  - {models: ["gemini-3-flash*"], input: 0.5, output: 3, cache_read: 0.05}
  - {models: ["gemini-2.5-pro"], input: 1.25, output: 10, cache_read: 0.125}
  - {models: ["gemini-2.5-flash-lite"], input: 0.1, output: 0.4, cache_read: 0.01}
  - {models: ["gemini-2.5-flash"], input: 0.3, output: 2.5, cache_read: 0.03}
