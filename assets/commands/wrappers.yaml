# Programs whose job is to start another.
---
programs: [env]
abbreviates: true
options: -i|--ignore-environment -0|--null -u|--unset= -C|--chdir= -S|--split-string= -a|--argv0= -v|--debug
runs: [{assignments: true, chdir: -C, split: -S}]
---
programs: [nice]
abbreviates: true
options: -n|--adjustment=
runs: [{}]
---
programs: [timeout]
abbreviates: true
options: -s|--signal= -k|--kill-after=
runs: [{skip: 1}]
---
programs: [nohup, setsid, chronic, unbuffer, eatmydata, fakeroot, valgrind, ccache, caffeinate, setarch, linux32, linux64]
runs: [{}]
---
programs: [time]
options: -f|--format= -o|--output=
runs: [{}]
---
programs: [stdbuf]
options: -i|--input= -o|--output= -e|--error=
runs: [{}]
---
programs: [ionice]
options: -c|--class= -n|--classdata= -p|--pid -P|--pgid -u|--uid
runs: [{unless: -p -P -u}]
---
programs: [taskset, chrt]
options: -p|--pid
runs: [{skip: 1, unless: -p}]
---
programs: [prlimit, setpriv, unshare]
options: -p|--pid[=] --reuid= --regid= --groups= -w|--wd= -S= -G= -R=
runs: [{}]
---
programs: [strace, ltrace]
options: -e= -o|--output= -p= -s= -E= -P= -u= -a=
runs: [{}]
---
programs: [xvfb-run]
options: -s|--server-args= -n|--server-num= -e= -f=
runs: [{}]
---
programs: [flock]
options: -w|--wait|--timeout= -E|--conflict-exit-code= -c|--command=
runs: [{skip: 1, text: -c}]
---
programs: [script]
options: -c|--command=
runs: [{as: nothing, text: -c}]
---
programs: [watch]
options: -n|--interval= -d|--differences[=]
runs: [{as: text}]
---
programs: [xargs]
abbreviates: true
options: >-
  -I= -i|--replace[=] -a|--arg-file= -n|--max-args= -P|--max-procs= -L= -l|--max-lines[=] -d|--delimiter=
  -E= -e|--eof[=] -s|--max-chars= -0|--null -r|--no-run-if-empty --process-slot-var=
runs: [{as: batch}]
---
programs: [parallel]
options: -j|--jobs= -n|--max-args= -N= -a|--arg-file= -I=
runs: [{as: batch}]
---
programs: [busybox, toybox, coreutils]
options: --coreutils-prog=
runs: [{in_process: true, split: --coreutils-prog}]
---
programs: [ld.so]
options: --library-path= --preload= --audit= --argv0= --inhibit-rpath= --glibc-hwcaps-mask= --glibc-hwcaps-prepend= --list --verify
runs: [{in_process: true, unless: --list --verify}]
---
programs: [cross-env, dotenv]
options: -e= -c= -v=
runs: [{assignments: true}]
---
programs: [direnv]
runs: [{after: exec, skip: 1}]
---
programs: [aws-vault]
runs: [{after: exec, skip: 1}]
---
programs: [op, doppler, infisical, pipenv, pipx, conda, mamba, micromamba, rye]
options: --env-file= --env= -n|--name= -p|--prefix|--project= -c|--config= --spec=
runs: [{after: run, as: package}]
---
programs: [bundle, bundler, mise, asdf, rbenv, pyenv]
runs: [{after: exec, as: package}]
---
programs: [npx, npx-cli.js, pnpx, bunx, uvx]
options: -p|--package|--from= -c|--call= -w|--workspace= --with= --python=
runs: [{as: package, text: -c}]
---
programs: [ssh]
options: -p= -i= -l= -o= -F= -J= -L= -R= -D= -W= -b= -c= -E= -e= -m= -O= -S= -w= -B= -I= -Q= -N -G -T -t
runs: [{skip: 1, as: text, remote: true, unless: -N -G -O -W}]
---
programs: [sshpass]
options: -p= -f= -d= -P=
runs: [{}]
