---
programs: [git]
abbreviates: true
globals_first: true
options: -C= -c= --git-dir= --work-tree= --namespace= --config-env= --attr-source= --exec-path[=] -p|--paginate -P|--no-pager --bare
commands:
  push: >-
    --force|-f --force-with-lease[=] --force-if-includes --follow-tags -d|--delete --mirror --prune -n|--dry-run
    -o|--push-option= --repo= --receive-pack|--exec= -u|--set-upstream --no-verify --all --tags --porcelain --progress
  reset: --hard --soft --mixed --merge --keep -q|--quiet
  clean: --force|-f -d -x -X -n|--dry-run -e|--exclude= -i|--interactive -q|--quiet
  checkout: --force|-f -b= -B= --orphan= -p|--patch --ours --theirs -t|--track[=] -q|--quiet --detach -m|--merge
  switch: --force|-f|--discard-changes -c|--create= -C|--force-create= -d|--detach
  restore: -S|--staged -W|--worktree -s|--source= -p|--patch --ours --theirs
  branch: -D -d|--delete --force|-f -M -m|--move -u|--set-upstream-to= -r|--remotes --format= --sort=
  stash: -m|--message= -q|--quiet -u|--include-untracked -a|--all
  rm: -r --force|-f --cached -n|--dry-run -q|--quiet
  commit: -m|--message= -F|--file= -n|--no-verify -a|--all --amend -C= -c= --author= -S|--gpg-sign[=]
  tag: -d|--delete --force|-f -m|--message= -F= -a|--annotate
  gc: --prune[=] --aggressive --auto
  prune: -n|--dry-run --expire=
  reflog: --expire= --expire-unreachable= --all -n|--dry-run
  worktree: --force|-f -b= -B=
  submodule: --force|-f --all --recursive -q|--quiet
  update-ref: -d -m=
  rebase: --exec|-x= --onto= -i|--interactive
harmless: |
  -h
  {push,clean,rm,prune,reflog} -n
inside: |
  git {stash,worktree,gc,maintenance,clone,pull,merge,am,filter-repo,filter-branch}
  git {submodule,submodule--helper} {update,add}
  {node,python} {*lint-staged*,*pre-commit,pre_commit,*git-filter-repo}
  python -m=pre_commit
  {sh,dash,bash} *git-filter-branch
  sh *git-submodule {update,add}
  {lefthook,prek}
runs:
  - {after: submodule foreach, as: text}
  - {after: rebase, as: nothing, text: --exec}
category: destructive-git
rules:
  - name: git-force-push
    match: |
      push {--force,--force-with-lease,--mirror}
      push ... +*
    check: push
    reason: it overwrites history on the remote, which no rollback restores
    instead: pull and merge, or push to a new branch
    catches: |
      git push --force
      git push origin main -f
      git -C src -c a=b push -uf origin main
      git push --force-with-lease=main origin
      git push --force-w
      git push origin +main
      git push --mirror backup
    spares: |
      git push
      git push -u origin fix-force
      git push --follow-tags
      git push -o -f
      git push -f --dry-run
      git push --force --no-force
      git commit -m 'git push --force'
  - name: git-delete-remote
    match: |
      push {-d,--prune}
      push ... :?*
    check: push
    reason: it deletes a branch or tag on the remote, which no rollback restores
    instead: leave it for the user to delete
    catches: |
      git push origin --delete old
      git push origin :old
    spares: |
      git push origin HEAD:main
  - name: git-reset-hard
    match: |
      reset --hard
      read-tree --reset -u
    check: repository
    reason: it throws away uncommitted changes
    instead: use git stash, or git reset --keep
    catches: |
      git reset --hard
      git reset HEAD~3 --har
      git submodule foreach --recursive git reset --hard
      git rebase -x 'git reset --hard' main
      git --no-pager -C . reset -q --hard origin/main
    spares: |
      git reset --soft HEAD~1
      git reset HEAD main.go
      git reset -- --hard
      git --git-dir ~/.local/share/opencode/snapshot/a --work-tree . reset --hard
      GIT_DIR=~/.gemini/history/a/.git git reset --hard
  - name: git-clean
    match: clean
    check: clean
    reason: it deletes files that git does not hold
    instead: look with git clean -n, then delete by name what you made
    catches: |
      git clean -fd
      git clean -xdff
      git clean --force drafts
    spares: |
      git clean -nfd
      git clean -fdX
      git clean -fdx build
  - name: git-discard
    match: "{checkout,restore,switch}"
    except: |
      checkout {-p,--ours,--theirs}
      restore {-p,--ours,--theirs,-S}
    check: discard
    reason: it throws away uncommitted changes
    instead: use git stash, or undo your own edit by hand
    catches: |
      git checkout -- .
      git checkout .
      git checkout HEAD src/edited.go
      git checkout -f main
      git restore src
      git switch --discard-changes main
    spares: |
      git checkout main
      git checkout -b src
      git checkout -- main.go
      git restore --staged .
      git switch -c topic
  - name: git-discard-staged
    match: restore -S -W
    check: discard
    reason: it throws away uncommitted changes, staged ones too
    instead: use git stash
    catches: |
      git restore --staged --worktree .
    spares: |
      git restore -SW main.go
  - name: git-rm
    match: rm -r
    except: --cached
    check: git-rm
    reason: it deletes the user's work
    instead: delete only what you made, or ask the user first
    catches: |
      git rm -rf src
    spares: |
      git rm main.go
      git rm -r --cached .
  - name: git-drop-work
    match: |
      branch -D
      branch -d --force
      stash {drop,clear}
      worktree remove --force
      submodule deinit --force
    check: repository
    reason: it drops work that may exist nowhere else
    instead: use the form that refuses to lose work, such as git branch -d or git stash pop
    catches: |
      git branch -D topic
      git branch --delete --force topic
      git stash clear
      git stash drop stash@{1}
      git worktree remove -f ../topic
    spares: |
      git branch -d topic
      git stash pop
      git stash push -m drop
      git worktree remove ../topic
  - name: git-erase-history
    match: |
      {filter-branch,filter-repo,prune}
      reflog expire {--expire,--expire-unreachable}
      reflog {delete,drop}
      gc --prune={now,all}
      update-ref -d {HEAD,refs/heads/*}
    except: filter-repo --analyze
    check: repository
    reason: it rewrites history, or erases git's means of bringing commits back
    instead: make a new commit, and leave old objects to expire
    catches: |
      git filter-branch --tree-filter 'rm x' HEAD
      git filter-repo --path secret --invert-paths
      git reflog expire --expire=now --all
      git gc --prune=now
    spares: |
      git gc
      git reflog
      git remote prune origin
      git fetch --prune
