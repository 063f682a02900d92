# The .deb and the .rpm. The script dist sets the variables.
name: belay
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: devel
priority: optional
license: Apache-2.0
maintainer: The belay authors
description: |-
  Run a coding agent in a sandbox, with live denials, approvals and rollback
  belay runs Claude Code, Codex, Gemini CLI, opencode or any command in a Linux
  sandbox, asks before risky steps, and can roll back what the agent changed.
recommends: [ca-certificates]
umask: 0o022
contents:
  - {src: "${STAGE}/belay", dst: /usr/bin/belay, expand: true, file_info: {mode: 0755}}
  - {src: "${STAGE}/belay.1.gz", dst: /usr/share/man/man1/belay.1.gz, expand: true}
  - {src: "${STAGE}/belay.bash", dst: /usr/share/bash-completion/completions/belay, expand: true}
  - {src: "${STAGE}/belay.fish", dst: /usr/share/fish/vendor_completions.d/belay.fish, expand: true}
  - {src: "${STAGE}/belay.zsh", dst: /usr/share/zsh/vendor-completions/_belay, expand: true, packager: deb}
  - {src: "${STAGE}/belay.zsh", dst: /usr/share/zsh/site-functions/_belay, expand: true, packager: rpm}
  - {src: assets/apparmor/belay, dst: /usr/share/belay/apparmor/belay}
  - {src: LICENSE, dst: /usr/share/doc/belay/copyright}
  - {src: "docs/*", dst: /usr/share/doc/belay/}
scripts:
  postinstall: packaging/postinstall
  preremove: packaging/preremove
