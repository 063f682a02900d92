# The default profile, with a workspace that cannot be changed.
version: 1
extends: default
files:
  - name: read-only
    paths: ["**", "${@git-common}/**"]
    operations: modify
    decision: deny
    reason: this run may read the workspace and not change it
    message: describe the change, or write to /tmp
options: {private_caches: true}
environment:
  # Else each git status tries to refresh the index, and is denied.
  inject: {GIT_OPTIONAL_LOCKS: "0"}
