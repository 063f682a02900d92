# belay's policy. The first rule that matches wins, and these come before the profile's.
# `belay policy show` prints them all, and `belay policy check` tries one out.
version: 1
extends: default

# files:
#   - name: customer-data
#     paths: ["data/**"]
#     decision: deny
#     message: Use the samples in testdata.
#   - {paths: ["~/notes/**"], operations: [read], decision: allow}

# commands:
#   - {match: ["make deploy"], decision: ask}

# network:
#   - {hosts: ["*.example.com:443", "localhost:5432"], decision: allow}

# environment:
#   allow: [DATABASE_URL]
#   inject: {APP_ENV: test}

# envelope: ["src/**", "tests/**", ".git/**"]

# limits: {memory: 4GB, cpu: 2, command_timeout: 10m}
