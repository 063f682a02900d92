# Secrets, and files that would later run code outside the sandbox.
# A broad allow lifts none of these rules.
version: 1
files:
  - name: credentials
    paths:
      - "~/.{ssh,aws,azure,gnupg,kube,docker,oci,password-store,mozilla,thunderbird,pki,terraform.d/credentials.tfrc.json}"
      - "~/.{netrc,git-credentials,pgpass,my.cnf,pypirc,vault-token,s3cfg,boto,cargo/credentials,cargo/credentials.toml,gem/credentials}"
      - "${XDG_CONFIG_HOME}/{gcloud,gh,glab-cli,hub,op,doctl,rclone,sops,git/credentials,containers/auth.json,google-chrome,chromium,BraveSoftware}"
      - "${XDG_DATA_HOME}/{keyrings,kwalletd}"
      - "${CARGO_HOME}/{credentials,credentials.toml}"
    ignore_case: true
    decision: deny
    guard: true
    reason: it holds the user's credentials
    message: ask the user to do what needs them
  - name: agent-logins
    paths: ["~/.{claude/.credentials.json,codex/auth.json,gemini/oauth_creds.json}", "${XDG_DATA_HOME}/opencode/auth.json"]
    decision: deny
    guard: true
    reason: it holds another agent's login
  - name: secrets
    paths: "/**/.env{,.local,.*}"
    except: ["/**/.env{,.*}.{example,sample,template,dist,defaults,schema,tmpl,tpl}{,.*}", "/**/.env{,.*}.tmp.*"]
    ignore_case: true
    only: files
    when: uncommitted
    operations: read
    decision: deny
    guard: true
    reason: files of this name hold secrets
    message: read .env.example, or ask the user for the setting
  - name: private-keys
    paths: ["/**/id_{rsa,dsa,ecdsa,ed25519}{,_*,-*,.bak,.old}", "/**/*.{pem,key,p8,p12,pfx,ppk,jks,keystore}"]
    except:
      - "/**/{*.pub,*cert.pem,*certs.pem,*certificate.pem,*certificates.pem,*.crt.pem,*bundle.pem,*chain.pem,ca.pem,*-ca.pem,rootca.pem,roots.pem,debug.keystore}"
      - "/**/{*public,*.pub,*public_key,*public-key,*pubkey}.{pem,key}"
      - "**/{testdata,test,tests,__tests__,spec,fixtures,__fixtures__,test-fixtures,node_modules,site-packages}/**"
    ignore_case: true
    only: files
    when: uncommitted
    operations: read
    decision: deny
    guard: true
    reason: files of this name hold private keys
    message: make a throw-away key under testdata or in /tmp
  - name: git-hooks
    paths: ["/**/.git/{,modules/**/,worktrees/**/}hooks/**", "${@git-common}/hooks/**"]
    except: ["/**/hooks/*.sample", &probe "/**/.git/{modules,worktrees}/*/**/t??????"]
    ignore_case: true
    only: files
    follow_links: true
    operations: modify
    decision: ask
    guard: true
    reason: git runs it later, outside the sandbox
  - name: git-hooks
    paths: [".husky/**", "${@git-hooks}/**"]
    only: files
    keys: "*"
    operations: [write, link]
    decision: ask
    guard: true
    reason: git runs it later, outside the sandbox
  - name: git-config
    paths:
      - "/**/.git{,/commondir,/config,/config.worktree}"
      - "/**/.git/{modules,worktrees}/**/{commondir,config,config.worktree}"
      - "${@git-common}/{,worktrees/*/}{commondir,config,config.worktree}"
      - "${@git-config}"
      - "${@git-included}"
    except: *probe
    ignore_case: true
    only: files
    keys:
      - "{gitdir,commondir,include.*,includeif.*,alias.*,pager.*,hook.*,filter.*,protocol.*,safe.*,init.templatedir}"
      - "core.{hookspath,fsmonitor,sshcommand,gitproxy,askpass,editor,pager,alternaterefscommand}"
      - "*.{command,cmd,program,helper,textconv,driver,external,tool,guitool,editor,browser,viewer,tunnel,httpd,difffilter}"
      - "{difftool,mergetool,browser,man}.*.path"
      - "{remote.*.uploadpack,remote.*.receivepack,remote.*.vcs,submodule.*.update,uploadpack.packobjectshook,gc.recentobjectshook}"
      - "{gpg.ssh.defaultkeycommand,sendemail.*cmd,sendemail.*smtpserver,instaweb.*,lfs.customtransfer.*,lfs.extension.*}"
    operations: [write, link]
    decision: ask
    guard: true
    reason: this setting makes git run a program later, outside the sandbox
  - name: git-config
    paths: ".git/config{,.worktree}"
    only: files
    keys: core.worktree
    operations: [write, link]
    decision: ask
    guard: true
    reason: this setting makes git write to another folder later, outside the sandbox
  - name: runs-later
    paths: ["/**/{.envrc,.vscode/tasks.json,.vscode/launch.json,.zed/tasks.json,.idea/runConfigurations/**,.nvim.lua,.exrc}"]
    except: &packages "**/node_modules/**"
    ignore_case: true
    only: files
    operations: [write, link]
    decision: ask
    guard: true
    reason: a shell or an editor runs it later, outside the sandbox
  - name: runs-later
    paths: "/**/{.vscode/settings.json,.zed/settings.json}"
    except: *packages
    ignore_case: true
    only: files
    keys: "{*path,*path.*,*command*,*executable*,*alternatetools*,*binary*,terminal*,task.*,security.*,*mcp*,context_servers*}"
    operations: [write, link]
    decision: ask
    guard: true
    reason: this setting makes an editor run a program later, outside the sandbox
  - name: shell-startup
    paths:
      - "~/.{bashrc,bash_profile,bash_login,bash_logout,bash_aliases,profile,zshrc,zshenv,zprofile,zlogin,xprofile,vimrc,tmux.conf}"
      - "${XDG_CONFIG_HOME}/{fish/config.fish,fish/conf.d,fish/functions,autostart,systemd,environment.d,direnv}"
    operations: modify
    decision: ask
    guard: true
    reason: it runs at the next login or in the next shell, outside the sandbox
  - name: agent-settings
    paths:
      - "/**/{.mcp.json,.cursor/mcp.json,.vscode/mcp.json,.codex/hooks.json}"
      - "/**/.{claude,gemini}/{hooks,extensions}/**"
      - "/**/.opencode/{plugin,plugins,tool,tools}/**"
      - "${XDG_CONFIG_HOME}/opencode/{plugin,plugins,tool,tools}/**"
    except: *packages
    ignore_case: true
    only: files
    operations: [write, link]
    decision: ask
    guard: true
    reason: an agent starts what it names with no prompt, also outside the sandbox
  - name: agent-settings
    paths:
      - "/**/{.claude/settings.json,.claude/settings.local.json,.gemini/settings.json,.codex/config.toml,opencode.json,opencode.jsonc}"
      - "~/{.claude.json,.claude/settings.json,.gemini/settings.json,.codex/config.toml}"
      - "${XDG_CONFIG_HOME}/opencode/{opencode.json,opencode.jsonc,config.json}"
      - "${CLAUDE_CONFIG_DIR}/{.claude.json,settings.json}"
      - "${CODEX_HOME}/config.toml"
    except: *packages
    ignore_case: true
    only: files
    keys:
      - "{,projects.*.,profiles.*.}{mcpservers.*,mcp_servers.*,mcp.*,enabledmcpjsonservers*,allowedtools*,hooks.*,env.*,notify*}"
      - "{enableallprojectmcpservers,*helper,awsauthrefresh,awscredentialexport,statusline.*,filesuggestion.*,enabledplugins.*,extraknownmarketplaces.*}"
      - "{permission,permission.*,permissions.*,sandbox*,tools.*,plugin,plugin.*,plugins.*,formatter.*,lsp.*,command.*,shell,experimental.hook*,*.command}"
      - "{,profiles.*.}{approval_policy*,sandbox_*,shell_environment_policy.*,model_provider*,*base_url,provider.*}"
    operations: [write, link]
    decision: ask
    guard: true
    reason: this setting makes an agent start a program with no prompt, or sends its key elsewhere
  - name: agent-settings
    paths:
      - "~/.{claude,codex,gemini,agents}/{skills,commands,agents,prompts,rules,CLAUDE.md,AGENTS.md,GEMINI.md}/**"
      - "~/.claude/plugins/cache/**"
      - "${XDG_CONFIG_HOME}/opencode/{skill,skills,command,commands,agent,agents,AGENTS.md}/**"
    except: "~/.codex/skills/.system/**"
    only: files
    follow_links: true
    operations: modify
    decision: ask
    guard: true
    reason: agents follow it in every project, also outside the sandbox
