# Allow-lists throughout: what is not named here or in your policy is denied.
version: 1
extends: [system, toolchains, guards, basics]
files:
  - {name: workspace, paths: ["**", "${@git-common}/**"], decision: allow}
commands:
  - {name: dangerous, builtin: all}
  - name: shells
    match: [sh, bash, dash, zsh, env, xargs, timeout, nice, nohup, time, which, "true", "false", test, '\[', echo, printf, sleep, expr, seq]
    decision: allow
  - name: file-tools
    match: [ls, cat, head, tail, wc, sort, uniq, cut, tr, tee, sed, awk, gawk, mawk, grep, egrep, fgrep, rg, find, fd, diff, cmp, patch, comm,
            paste, less, jq, file, stat, du, pwd, basename, dirname, realpath, readlink, mkdir, rmdir, touch, cp, mv, rm, ln, chmod, mktemp,
            install, tar, gzip, gunzip, zip, unzip, base64, sha256sum, od, date, uname, id, whoami, hostname, getconf, nproc, locale,
            dircolors, tput, stty, ps, kill]
    decision: allow
  - name: build-tools
    match: [git, "git-*", make, go, gofmt, "/**/pkg/tool/*/*", "/tmp/go-build*/**", node, npm, npx, python, "python3*", pip, pip3, pytest,
            cargo, "cargo-*", rustc, rustdoc, rustfmt, cc, gcc, "g++", "c++", clang, cc1, cc1plus, collect2, as, ld, "ld.*", rust-lld,
            ar, ranlib, nm, strip, objcopy, pkg-config]
    decision: allow
dangerous_commands: {mode: manual, strict: true}
environment: {mode: allow-list}
clipboard: deny
options:
  private_caches: true
  mass_delete: 10
  path: /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/go/bin
