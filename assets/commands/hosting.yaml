# Hosting platforms, and the sites that host code.
---
programs: [gh, glab]
options: >-
  -R|--repo= -X|--method= -f|--raw-field= -F|--field= -H|--header= -q|--jq= -t|--title= -b|--body= --visibility= --hostname=
  --admin --force -y|--yes -d|--draft --public
harmless: "{-h,--dry-run}"
category: code-hosting
rules:
  - name: gh-delete
    match: |
      {repo,release,issue,gist,secret,variable,run,ssh-key,gpg-key,codespace,project,label,mr} {delete,delete-asset,remove}
      repo {archive,rename,transfer}
      repo deploy-key {add,delete}
      repo edit --visibility
      repo sync --force
      workflow disable
      api -X={DELETE,delete}
    reason: it deletes or exposes something on the code host, which no rollback restores
    instead: give the user the command
    catches: |
      gh repo delete acme/app --yes
      gh -R acme/app release delete v1
      gh api --method DELETE repos/acme/app
      gh api -XDELETE repos/acme/app/git/refs/heads/main
      gh repo edit --visibility public
    spares: |
      gh repo view acme/delete
      gh issue create -t delete -b 'gh repo delete'
      gh api repos/acme/app
  - name: gh-merge
    match: |
      {pr,mr} merge
      {secret,ssh-key} {set,add}
    except: --disable-auto
    reason: it changes the shared repository for everyone
    instead: open the pull request, and leave the rest to the user
    catches: |
      gh pr merge 7 --squash --admin
      gh secret set TOKEN
    spares: |
      gh pr create --fill
      gh pr checks
  - name: gh-release
    category: publishing
    match: |
      release create
      {repo,gist} create --public
    except: release -d
    reason: what is published cannot be taken back
    instead: make it a draft, or private
    catches: |
      gh release create v1.0.0
      gh gist create --public notes.txt
    spares: |
      gh release create v1.0.0 --draft
      gh release list
---
programs: [vercel, vc, netlify, ntl]
options: --prod|--production -t|--token= -S|--scope= --target= -d|--dir= -y|--yes
harmless: -h
category: hosting
rules:
  - name: site-change
    match: |
      --prod
      --target=production
      {rm,remove,rollback,promote,sites:delete,env:unset}
      * {rm,remove}
    except: "{build,pull,ls,list,logs}"
    reason: it replaces or removes what is live
    instead: make a preview deployment
    catches: |
      npx vercel@latest --prod
      vercel env rm KEY production
      netlify deploy --prod
      npx netlify-cli sites:delete
    spares: |
      vercel deploy
      vercel build --prod
      netlify dev
---
programs: [heroku, firebase]
options: -a|--app= -P|--project= --confirm= --only= --command|-c= --file|-f=
runs: [{after: run, as: text, remote: true, throwaway: true}]
harmless: "{-h,--dry-run}"
category: hosting
rules:
  - name: app-destroy
    match: "{destroy,*:destroy,*:delete,*:remove,*:reset,*:unset,*:disable,*:rollback,rollback,pg:backups:restore,pg:push,database:set,maintenance:on,deploy}"
    reason: it replaces or destroys a live app or its data, which no rollback restores
    instead: give the user the command
    catches: |
      heroku apps:destroy -a app --confirm app
      heroku pg:reset DATABASE_URL
      firebase firestore:delete --all-collections
      npx firebase-tools deploy
    spares: |
      heroku logs --tail
      firebase emulators:start
  - name: app-sql
    category: destructive-sql
    match: "{pg:psql,psql}"
    check: statements
    reason: it destroys data in a database, which no rollback restores
    instead: select the rows first, or ask the user to run it
    catches: |
      heroku pg:psql -a app -c 'TRUNCATE users'
    spares: |
      heroku pg:psql -c 'SELECT 1'
---
programs: [fly, flyctl, railway, wrangler, supabase, pscale, neon, neonctl, turso, render, amplify, eb, kamal]
options: -a|--app= -c|--config= -e|--env= --command= --file= --local --remote --linked --db-url= -y|--yes
harmless: "{-h,--dry-run,--local}"
category: hosting
rules:
  - name: platform-destroy
    match: |
      {destroy,delete,down,terminate,remove,rollback}
      * {destroy,delete,unset}
      * * {destroy,delete}
      db reset {--linked,--db-url}
      scale count 0
    reason: it destroys a live app or its data, which no rollback restores
    instead: give the user the command
    catches: |
      fly apps destroy app
      npx wrangler r2 bucket delete assets
      supabase db reset --linked
      railway down
      turso db destroy app
    spares: |
      fly status
      supabase db reset
      wrangler kv key delete a --local
  - name: platform-deploy
    match: |
      {deploy,publish,up}
      {db,pages,functions,versions} {push,deploy}
    reason: it replaces what is live
    instead: give the user the command
    catches: |
      fly deploy
      supabase db push
    spares: |
      wrangler deploy --dry-run
      wrangler dev
  - name: platform-sql
    category: destructive-sql
    match: "{d1,db} {execute,shell,query}"
    check: statements
    reason: it destroys data in a database, which no rollback restores
    instead: select the rows first, or ask the user to run it
    catches: |
      wrangler d1 execute app --remote --command 'DROP TABLE users'
    spares: |
      wrangler d1 execute app --remote --command 'SELECT 1'
