# What holds under every policy.
version: 1
files:
  - name: belay-policy
    paths: ["${@policy}", "/**/.belay.yaml"]
    operations: modify
    decision: ask
    guard: true
    factor: math
    reason: it sets the rules of this run or a later one
  - name: untrusted
    paths: "${@untrusted}/**"
    operations: [read, list]
    follow_links: true
    decision: deny
    guard: true
    reason: it came with the project, and the user has not trusted it
    message: ask the user to run belay policy trust
