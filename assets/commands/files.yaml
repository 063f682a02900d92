# Tools that delete or overwrite files.
---
programs: [rm, unlink]
files: true
abbreviates: true
options: --recursive|-r|-R -f|--force -d|--dir -i -I --interactive[=] -v|--verbose --no-preserve-root --preserve-root[=] --one-file-system
category: file-deletion
rules:
  - name: delete-system
    decision: deny
    match: --recursive
    check: vital
    reason: it deletes the system or the whole home folder
    instead: name the files to delete, inside the workspace
    catches: |
      rm -rf /
      rm -fr /*
      rm --no-preserve-root -r -f /
      rm -rf ~
      rm -rf "$HOME"/*
      rm -R build /usr/
      cd / && rm -rf etc
    spares: |
      rm -rf /tmp/scratch
      rm -rf ~/.cache/pip
      echo rm -rf /
  - name: delete-work
    check: deletion
    reason: it deletes the user's work
    instead: delete only what you made, or ask the user first
    catches: |
      rm -rf src
      rm src -r
      rm --rec --force -- src
      rm -rf .
      rm -rf *
      rm -rf .git
      rm -rf {build,src}
      rm -r drafts
      rm src/*.go
      rm -rf "$TARGET"
      rm -rf ../other-project
      rm -rf ~/Documents
      rm /etc/hosts
      cd src && rm -rf .
      for d in build src; do rm -rf "$d"; done
      ls | xargs rm
    spares: |
      rm main.go
      rm -f notes.txt
      rm -rf build node_modules
      rm -rf build/*
      rm -rf missing
      rm -f *.o
      rm -f .git/index.lock
      rm -- -rf
      rm -rf "$(mktemp -d)"
      rm -f "$file"
      cd /tmp && rm -rf src
      git commit -m 'rm -rf src'
---
programs: [rimraf, del-cli, trash, trash-put]
options: -g|--glob -v|--verbose -f|--force -r|-R
category: file-deletion
rules:
  - name: delete-tree
    check: deletion
    reason: it deletes the user's work
    instead: delete only what you made, or ask the user first
    catches: |
      npx rimraf src
    spares: |
      npx rimraf build
---
programs: [shred, srm]
files: true
options: -n|--iterations= -s|--size= -u|--remove[=] --recursive|-r
writes: operands
category: file-deletion
rules:
  - name: shred
    except: /tmp/* $
    reason: it overwrites files so that they cannot be recovered
    instead: use rm
    catches: |
      shred -u notes.txt
    spares: |
      shred -u /tmp/key
---
programs: [find, bfs]
expression: true
searches: true
category: destructive-find
rules:
  - name: find-delete
    match: ... -delete
    check: find
    reason: it deletes every file that the search finds, the user's work among them
    instead: run the search without the deletion first, and narrow it
    catches: |
      find . -delete
      find src -type f -delete
      find . -name '*.go' -delete
      find . -delete -name '*.o'
      find . -mtime +30 -delete
      find / -name '*.log' -delete
      find . -name '*.go' -exec rm {} +
      find . -maxdepth 1 -name src -exec rm -rf {} \;
      find ~ -type f -execdir rm -f {} \;
    spares: |
      find . -name '*.o' -delete
      find . -name '*.pyc' -delete
      find . -type d -empty -delete
      find build -type f -delete
      find /tmp/work -mtime +1 -delete
      find . -name node_modules -prune -exec rm -rf {} +
      find . -name src -prune -o -name .git -prune -o -name 'a.go' -delete
      find . -name -delete
      find . -name '*.go' -exec grep -l rm {} +
      find . -name '*.o' | xargs rm -f
---
programs: [rsync]
files: true
options: >-
  --delete|--del|--delete-before|--delete-during|--delete-after|--delete-delay|--delete-excluded -n|--dry-run
  -e|--rsh= -f|--filter= --exclude= --include= --exclude-from= --files-from=
writes: last
harmless: -n
category: file-deletion
rules:
  - name: sync-delete
    match: --delete
    check: sync
    reason: it deletes whatever the destination has and the source lacks
    instead: run it with --dry-run first, or without --delete
    catches: |
      rsync -a --delete /tmp/empty/ src
      rsync -avz --delete-after build/ web:/var/www/
    spares: |
      rsync -a src/ /tmp/copy/
      rsync -a --delete src/ build/
      rsync -an --delete build/ web:/var/www/
---
programs: [cp, install, ln]
files: true
abbreviates: true
options: --target-directory|-t= -S|--suffix= -m|--mode= -o|--owner= -g|--group=
writes: last --target-directory
---
programs: [mv]
files: true
abbreviates: true
options: --target-directory|-t= -S|--suffix=
writes: operands --target-directory
rules:
  - name: move-to-null
    category: file-deletion
    match: "* /dev/null $"
    reason: it throws the files away
    instead: use rm, which is weighed by what it deletes
    catches: |
      mv src /dev/null
    spares: |
      mv src lib
---
programs: [tee]
files: true
writes: operands
---
programs: [truncate]
files: true
options: -s|--size= -r|--reference=
writes: operands
---
programs: [sed]
files: true
abbreviates: true
options: -i|--in-place[=] -e|--expression= -f|--file= -l=
writes: if-i last
---
programs: [dd]
files: true
writes: of=
---
programs: [cat, head, tail, less, ls, touch, mkdir, rmdir]
files: true
