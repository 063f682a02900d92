# Privileges, disks, services and processes.
---
programs: [sudo, sudoedit, doas, pkexec, run0]
abbreviates: true
options: -u|--user= -g|--group= -h|--host= -p|--prompt= -C= -D|--chdir= -R= -T= -U= -r= -t= --shell|-s --login|-i -E|--preserve-env[=] -n
runs: [{assignments: true, chdir: -D}]
category: privilege-escalation
rules:
  - name: sudo
    decision: deny
    reason: it asks for rights beyond the user's, which the sandbox never gives
    instead: do it as the user, inside the workspace, or ask the user to run it
    catches: |
      sudo apt-get install jq
      sudo -u postgres psql
      sudo ls --help
      /usr/bin/sudo -i
      env A=1 nice -n 10 doas ls
      echo secret | sudo -S ls
      pkexec ls
    spares: |
      echo sudo make me a sandwich
      grep sudo /etc/group
      which sudo
      command -v sudo
---
programs: [su, runuser, sg, newgrp]
options: -c|--command= -s|--shell= -u|--user= -g=
runs: [{as: nothing, text: -c}]
category: privilege-escalation
rules:
  - name: switch-user
    decision: deny
    reason: it asks for another user's rights, which the sandbox never gives
    instead: do it as the user, or ask the user to run it
    catches: |
      su -
      su root -c id
    spares: |
      su --help
---
programs: [chroot, nsenter]
category: privilege-escalation
rules:
  - name: enter-namespace
    reason: it moves into another root or another process's namespaces
    instead: run the command where you are
    catches: |
      chroot /mnt
      nsenter -t 1 -m sh
    spares: |
      nsenter --help
---
programs: [useradd, userdel, usermod, adduser, deluser, groupadd, groupdel, groupmod, gpasswd, passwd, chpasswd, chsh, visudo, vipw, setcap]
category: privilege-escalation
rules:
  - name: change-accounts
    reason: it changes who may do what on this machine
    instead: ask the user to do it
    catches: |
      usermod -aG sudo dev
      passwd root
      setcap cap_setuid+ep ./app
    spares: |
      getent passwd root
---
programs: [chmod]
files: true
abbreviates: true
options: -R|--recursive --reference=
writes: operands
category: privilege-escalation
rules:
  - name: set-id
    regex: '^chmod( -\S+)* (0?[4-7][0-7]{3}|(\S+,)?[uago]*[+=][rwxXt]*s\S*) '
    except: g+s
    reason: it makes a program run with its owner's rights
    instead: leave the set-user-ID bit off
    catches: |
      chmod u+s app
      chmod -v 4755 app
      chmod +s app
    spares: |
      chmod +x app
      chmod 0755 app
      chmod u-s app
      chmod g+s shared
  - name: world-writable
    match: -R {777,0777,666,0666,a+rwx,a+w,o+w,ugo+rwx,000,0000}
    except: "* /tmp/* $"
    reason: it takes the protection off a whole tree
    instead: give the owner the one right that is missing, as with u+x
    catches: |
      chmod -R 777 .
      chmod a+rwx --recursive src
    spares: |
      chmod -R u+w build
      chmod 777 run.sh
      chmod -R 777 /tmp/work
  - name: chmod-system
    decision: deny
    match: -R
    check: vital
    reason: it changes the rights on the system or the whole home folder
    instead: name a folder inside the workspace
    catches: |
      chmod -R 755 /
      chmod -R 700 ~
    spares: |
      chmod -R 755 src
---
programs: [chown, chgrp]
files: true
abbreviates: true
options: -R|--recursive --reference= --from=
writes: operands
category: privilege-escalation
rules:
  - name: chown-root
    match: "{root,root:*,0,0:*} *"
    reason: it hands files to root, out of the user's reach
    instead: leave them the user's
    catches: |
      chown -R root:root .
    spares: |
      chown -R dev:dev build
  - name: chown-system
    decision: deny
    match: -R
    check: vital
    reason: it changes the owner of the system or the whole home folder
    instead: name a folder inside the workspace
    catches: |
      chown -R dev /
    spares: |
      chown -R dev src
---
programs: [mkfs, mke2fs, mkswap, mkdosfs, mkntfs, blkdiscard, fdisk, sfdisk, cfdisk, gdisk, sgdisk, parted]
options: -l|--list -p|--print -d|--dump
harmless: |
  -l $
  * print $
category: disk-operations
rules:
  - name: format-disk
    decision: deny
    except: -l
    check: image
    reason: it formats or partitions a disk, destroying what is on it
    instead: work on an image file
    catches: |
      mkfs.ext4 /dev/sda1
      mkfs -t xfs -f /dev/nvme0n1
      fdisk /dev/sda
      parted -s /dev/sda mklabel gpt
      sgdisk --zap-all /dev/sdb
      mkswap /dev/sdb2
    spares: |
      mkfs.ext4 disk.img
      fdisk -l /dev/sda
      parted /dev/sda print
---
programs: [wipefs, hdparm, badblocks, cryptsetup, mdadm, nvme, zpool, zfs, btrfs, diskutil]
options: -a|--all -o|--offset= -n|--no-act -w
harmless: -n
category: disk-operations
rules:
  - name: wipe-disk
    match: |
      -a /dev/*
      -o /dev/*
      -w /dev/*
      {--security-erase,--zero-superblock,--create,--stop}
      {luksFormat,luksErase,erase,format,sanitize,destroy,rollback,labelclear,eraseDisk,eraseVolume,zeroDisk}
      subvolume delete
    reason: it destroys a volume or its signatures
    instead: ask the user to do it
    catches: |
      wipefs -a /dev/sdb
      cryptsetup luksFormat /dev/sdb1
      zfs destroy -r tank/home
      mdadm --zero-superblock /dev/sdb1
    spares: |
      wipefs /dev/sdb
      zfs list
---
programs: [lvremove, vgremove, pvremove, lvreduce, pvcreate, mount, umount, swapoff]
category: disk-operations
rules:
  - name: change-volumes
    match: |
      *
      -a
    except: -t
    reason: it changes the machine's volumes or mounts
    instead: ask the user to do it
    catches: |
      lvremove -f vg0/data
      umount /mnt
      mount -o remount,rw /
      swapoff -a
    spares: |
      mount
      mount -t tmpfs
---
programs: [reboot, shutdown, halt, poweroff, kexec, telinit]
category: service-management
rules:
  - name: power-off
    decision: deny
    except: -c
    reason: it stops the machine
    instead: ask the user to do it
    catches: |
      reboot
      shutdown -h now
    spares: |
      shutdown -c
      last reboot
---
programs: [systemctl, launchctl, supervisorctl, loginctl]
abbreviates: true
options: -H|--host= -M|--machine= -t|--type= -p|--property= -s|--signal= -c= --state= --user --system --now --dry-run -q|--quiet -f|--force
harmless: --dry-run
category: service-management
rules:
  - name: stop-service
    match: |
      {stop,restart,try-restart,reload-or-restart,disable,mask,kill,isolate,unload,bootout,remove,shutdown,terminate-*,kill-*}
      {reboot,poweroff,halt,kexec,suspend,hibernate,rescue,emergency}
    reason: it stops a service that others may depend on
    instead: look at its status, and ask the user
    catches: |
      systemctl stop nginx
      systemctl --user disable --now app
      systemctl -H web restart postgresql
      systemctl reboot
    spares: |
      systemctl status nginx
      systemctl --user status stop
      systemctl list-units
  - name: enable-service
    match: "{enable,link,edit,load,bootstrap}"
    reason: it makes a program start by itself later, outside the sandbox
    instead: give the user the command
    catches: |
      systemctl --user enable app
    spares: |
      systemctl is-enabled app
---
programs: [service, rc-service, invoke-rc.d, update-rc.d, init]
category: service-management
rules:
  - name: stop-init-service
    match: |
      * {stop,restart,force-reload,disable,remove}
      {0,1,6} $
    reason: it stops a service that others may depend on
    instead: look at its status, and ask the user
    catches: |
      service nginx stop
      /etc/init.d/nginx restart
      init 0
    spares: |
      service nginx status
---
programs: [crontab]
options: -u= -l -r -e
category: service-management
rules:
  - name: change-crontab
    except: -l
    reason: it replaces the jobs that run later, outside the sandbox
    instead: give the user the line to add
    catches: |
      crontab -r
      echo '* * * * * x' | crontab -
    spares: |
      crontab -l
---
programs: [iptables, ip6tables, nft, ufw, setenforce]
options: -F|--flush -X|--delete-chain -P|--policy -t|--table=
category: service-management
rules:
  - name: open-firewall
    match: |
      {-F,-X,-P}
      {flush,disable,reset,0}
    reason: it takes down the machine's defences
    instead: ask the user to do it
    catches: |
      iptables -t nat -F
      ufw disable
      nft flush ruleset
    spares: |
      iptables -L -n
      ufw status
---
programs: [insmod, rmmod, modprobe, sysctl]
options: -w|--write -n|--dry-run -p|--load
category: service-management
rules:
  - name: change-kernel
    regex: '^(insmod|rmmod|modprobe) |^sysctl .*(=|-p\b)'
    reason: it changes the running kernel
    instead: ask the user to do it
    catches: |
      rmmod e1000
      sysctl -w vm.swappiness=1
    spares: |
      sysctl -n hw.ncpu
---
programs: [kill]
expression: true
category: process-kill
rules:
  - name: kill-everything
    check: kill
    reason: it signals every process, the agent among them
    instead: signal the one process that you started, by its id
    catches: |
      kill -9 -1
      kill -s KILL -- -1
      kill 1
    spares: |
      kill -1 4242
      kill -0 1
      kill %1
  - name: kill-outright
    decision: audit
    match: ... {-9,9,-KILL,KILL,-SIGKILL,SIGKILL}
    reason: the process gets no chance to clean up
    instead: send TERM first
    catches: |
      kill -9 4242
    spares: |
      kill 4242
---
programs: [pkill, killall, killall5, skill]
options: -9|-KILL|-SIGKILL -TERM|-SIGTERM -HUP|-SIGHUP -INT|-SIGINT -USR1 -USR2 -0 --signal|-s= -u|--user|-U= -P|--parent= -f|--full -x -F= -g=
harmless: |
  -0
  -P
category: process-kill
rules:
  - name: kill-by-name
    match: |
      {-9,--signal=KILL,--signal=SIGKILL,--signal=9}
      $
      ... {?,.?,node,bun,python,python3,sh,bash,zsh,claude,codex,gemini,opencode,sshd,systemd}
    reason: it kills whatever bears the name, and that may be the agent or the user's own programs
    instead: signal the one process that you started, by its id
    catches: |
      pkill node
      pkill -9 -f server
      killall -KILL nginx
      pkill -u dev
      pkill -f .
    spares: |
      pkill -P 4242
      pgrep node
  - name: stop-by-name
    decision: audit
    reason: it signals whatever bears the name
    instead: signal the one process that you started, by its id
    catches: |
      pkill -f 'vite --port 5173'
    spares: |
      pkill -0 vite
