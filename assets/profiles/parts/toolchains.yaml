# What builds need from home: toolchains and dotfiles to read, and caches to write.
version: 1
files:
  - name: bytecode
    paths: "~/{.local,.pyenv,.asdf,.rye,.conda,miniconda3,miniforge3,anaconda3}/**/__pycache__/**"
    operations: modify
    decision: deny
    quiet: true
  - name: toolchains
    paths: &programs
      - "${@path}/**"
      - "${@prefixes}/{lib,lib64,libexec,include,share,conf,jmods,pyvenv.cfg}/**"
      - "~/{.rustup,.cargo/bin,go/bin,sdk,.nvm,.volta,.fnm,.bun/bin,.deno/bin,.pyenv,.rye,.rbenv,.rvm,.asdf,.sdkman,.ghcup,.nix-profile}/**"
      - "~/{bin,.local/bin,.local/lib,.local/pipx,miniconda3,miniforge3,anaconda3,.oh-my-zsh}/**"
      - "${XDG_DATA_HOME}/{mise,fnm,pipx,uv/python,uv/tools,pnpm/global,gem}/**"
      - "${RUSTUP_HOME}/**"
      - "${GOROOT}/**"
      - "${JAVA_HOME}/**"
      - "${NVM_DIR}/**"
    operations: read
    decision: allow
  - name: programs
    paths: *programs
    operations: modify
    decision: deny
    guard: true
    reason: programs there run outside the sandbox too
    message: install into the project or /tmp
  - name: registry-tokens
    paths: &registries
      - "~/{.npmrc,.yarnrc,.yarnrc.yml,.bunfig.toml,.pip/pip.conf,.cargo/config,.cargo/config.toml,.m2/settings.xml,.gradle/gradle.properties,.gemrc}"
      - "${XDG_CONFIG_HOME}/{pip/pip.conf,uv/uv.toml,pnpm/rc,go/env}"
      - "${CARGO_HOME}/{config,config.toml}"
    only: files
    when: holds-secret
    operations: read
    decision: deny
    guard: true
    reason: it holds a token for a package registry
  - name: tool-settings
    paths: *registries
    operations: read
    decision: allow
  - name: dotfiles
    paths:
      - "~/.{bashrc,bash_profile,bash_login,bash_logout,bash_aliases,profile,zshrc,zshenv,zprofile,inputrc,dircolors,cargo/env}"
      - "~/.{gitignore,gitignore_global,gitattributes,vimrc,nanorc,tool-versions,ripgreprc,lesskey}"
      - "${@git-config}"
      - "${@parents}/{.editorconfig,.gitignore,.tool-versions,.nvmrc,.python-version,package.json,go.work,Cargo.toml,rust-toolchain.toml}"
      - "${@parents}/{AGENTS.md,CLAUDE.md,GEMINI.md}"
    operations: read
    decision: allow
  - name: dotfiles
    paths: ["~/.{vim,terminfo}/**", "${XDG_CONFIG_HOME}/{git,nvim,vim,mise,fish}/**", "${@git-files}/**"]
    operations: read
    follow_links: true
    decision: allow
  - name: ssh-public
    if_set: SSH_AUTH_SOCK
    paths: "~/.ssh/{config,known_hosts,known_hosts2,allowed_signers,*.pub}"
    operations: read
    overrides: credentials
    decision: allow
  - name: caches
    paths: ["${GOCACHE}/**", "${GOMODCACHE}/**", "${GOPATH}/pkg/{mod,sumdb}/**"]
    cache_of: go
    decision: allow
  - name: caches
    paths: ["~/.npm/**", "${npm_config_cache}/**", "${NPM_CONFIG_CACHE}/**"]
    cache_of: npm
    decision: allow
  - name: caches
    paths: ["~/.cargo/{registry,git}/**", "${CARGO_HOME}/{registry,git}/**"]
    cache_of: cargo
    decision: allow
  - name: caches
    paths:
      - "${XDG_CACHE_HOME}/{pip,uv,pypoetry,node,node-gyp,yarn,pnpm,deno,typescript,ccache,sccache,zig,composer,golangci-lint,staticcheck,gopls}/**"
      - "${XDG_DATA_HOME}/pnpm/store/**"
      - "~/{.bun/install/cache,.yarn/berry/cache,.m2/repository,.gradle/caches,.gradle/wrapper,.nuget/packages}/**"
    cache_of: []
    decision: allow
  # go makes its way to its telemetry folder at every compile.
  - {name: go-settings, paths: ["${XDG_CONFIG_HOME}/go"], only: folders, operations: create, decision: allow}
  - name: cache-locks
    paths: ["~/.cargo/.{package-cache,global-cache}*", "${CARGO_HOME}/.{package-cache,global-cache}*"]
    decision: allow
  # vim complains if it cannot make this file, and says nothing if it cannot read it.
  - {name: history, paths: "~/.viminfo", operations: create, decision: allow}
  - name: history
    paths: ["~/.{bash_history,zsh_history,python_history,node_repl_history,lesshst,viminf,zcompdump,sqlite_history}*", "${XDG_CONFIG_HOME}/go/telemetry/**"]
    decision: deny
    quiet: true
    reason: what was typed outside the sandbox stays outside
