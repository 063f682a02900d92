# The VM in which belay runs agents on macOS. `belay run` makes it from this file.
minimumLimaVersion: 2.0.0

# Debian leaves user namespaces open, and has FUSE and Landlock.
base: template:_images/debian-13

# Projects have the same paths in the VM. The sandbox shows an agent only its workspace.
mounts:
  - location: "~"
    writable: true

containerd:
  system: false
  user: false

ssh:
  forwardAgent: false

provision:
  - mode: system
    script: |
      #!/bin/sh
      set -eu
      command -v npm >/dev/null && exit
      export DEBIAN_FRONTEND=noninteractive
      apt-get update
      apt-get install -y --no-install-recommends ca-certificates curl git nodejs npm
