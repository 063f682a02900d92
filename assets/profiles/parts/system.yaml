# The system's programs and libraries, read-only, and the command being run.
version: 1
files:
  - name: system-secrets
    paths:
      - "/etc/{shadow,shadow-,gshadow,gshadow-,sudoers,sudoers.d,krb5.keytab,security/opasswd}"
      - "/etc/{ssh/ssh_host_*_key,ssl/private,pki/tls/private,letsencrypt,wireguard,NetworkManager/system-connections}"
    decision: deny
    guard: true
    reason: it holds the system's passwords or keys
  - name: system
    paths: ["/{usr,etc,opt,sys,bin,sbin,lib,lib32,lib64,libx32,nix,snap,gnu,var/lib/dpkg,var/lib/rpm,var/cache/fontconfig}/**", "${@readable}/**"]
    operations: read
    decision: allow
