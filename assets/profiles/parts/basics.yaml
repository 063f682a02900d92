# What the profiles that guard anything have in common, besides files.
version: 1
signals:
  - {name: own-processes, targets: run, decision: allow}
environment:
  deny:
    - "*{SECRET,PASSWORD,PASSWD,PASSPHRASE,CREDENTIAL,API_KEY,APIKEY,ACCESS_KEY,PRIVATE_KEY,_TOKEN_}*"
    - "{*TOKEN,TOKEN_*,*_KEY,*_PASS,*_PWD,*_PAT,*_AUTH,*_DSN,*_COOKIE,*_WEBHOOK,*_WEBHOOK_URL,*_CONNECTION_STRING,OP_SESSION_*,BW_SESSION,IDENTITY_HEADER}"
    - "{LD_*,DYLD_*,GCONV_PATH,PYTHONPATH,PYTHONSTARTUP,NODE_OPTIONS,RUBYLIB,RUBYOPT,PERL5LIB,PERL5OPT,PERLLIB}"
    - "{BASH_ENV,ENV,PROMPT_COMMAND,BASH_FUNC_*,JAVA_TOOL_OPTIONS,_JAVA_OPTIONS}"
options:
  mass_delete: 50
