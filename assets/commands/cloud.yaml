# Cloud providers and infrastructure as code.
---
programs: [aws]
abbreviates: true
options: --profile= --region= --output= --endpoint-url= --query= --dryrun --dry-run --delete --force --recursive --debug --no-cli-pager
harmless: |
  {--dryrun,--dry-run,--generate-cli-skeleton}
  ... help $
category: cloud
rules:
  - name: aws-destroy
    match: |
      * {delete,delete-*,batch-delete-*,admin-delete-*,force-delete-*,terminate-*,destroy-*,purge-*,deregister-*,remove-*,revoke-*,detach-*}
      * {stop-instances,reboot-instances,stop-db-*,reboot-db-*,failover-*,release-address,schedule-key-deletion,disable-key,close-account,leave-organization,stop-logging}
      s3 {rm,rb}
      s3 sync --delete
    except: sqs delete-message*
    reason: it destroys or stops cloud resources, which no rollback restores
    instead: describe or list them, and give the user the command
    catches: |
      aws s3 rm s3://bucket --recursive
      aws --profile prod --region eu-west-1 ec2 terminate-instances --instance-ids i-1
      aws rds delete-db-instance --db-instance-identifier db
      aws s3 sync . s3://bucket --delete
      aws kms schedule-key-deletion --key-id k
      python3 -m aws s3 rb s3://bucket --force
    spares: |
      aws s3 ls s3://delete-me
      aws s3 cp rm s3://bucket
      aws s3 rm s3://bucket --recursive --dryrun
      aws ec2 describe-instances --filters Name=delete-me
      aws ec2 terminate-instances help
  - name: aws-change-live
    match: |
      cloudformation {deploy,update-stack,execute-change-set}
      route53 change-resource-record-sets
      iam {create-access-key,create-login-profile,attach-*-policy,put-*-policy}
      s3api {put-bucket-policy,put-bucket-acl,put-bucket-lifecycle*}
      lambda update-function-code
    reason: it changes live infrastructure or who may reach it
    instead: give the user the command
    catches: |
      aws cloudformation deploy --stack-name app
      aws iam attach-user-policy --user-name a --policy-arn b
    spares: |
      aws iam list-users
---
programs: [gcloud, gcloud.py, az, doctl, hcloud, linode-cli, oci, ibmcloud, scw, openstack, vultr-cli, eksctl, kops, civo]
options: --project= --account= --zone= --region= --format= -n|--name= -g|--resource-group= -o|--output= --query= --subscription= -q|--quiet -y|--yes
harmless: |
  {-h,--dry-run,--dryrun,--what-if}
  {help,config,configure,components,extension,auth,topic,find,context}
category: cloud
rules:
  - name: cloud-destroy
    match: |
      ... {delete,delete-*,*-delete,destroy,terminate,purge,rm,deallocate,remove-iam-policy-binding,set-iam-policy}
      ... {instances,vm,server,droplet-action} {stop,reset,rebuild,poweroff,power-off}
      storage rsync --delete-unmatched-destination-objects
    except: ... {list,describe,show,get,ls,create,ssh,read} ... {delete,delete-*,*-delete,destroy,terminate,purge,rm}
    reason: it destroys or stops cloud resources, which no rollback restores
    instead: describe or list them, and give the user the command
    catches: |
      gcloud compute instances delete web --zone a
      gcloud --project p beta sql instances delete db -q
      gcloud storage rm -r gs://bucket
      az group delete -n prod --yes
      az storage blob delete-batch -s c
      doctl compute droplet delete 7
      eksctl delete cluster --name prod
    spares: |
      gcloud compute instances list
      gcloud compute instances describe delete-me
      gcloud config configurations delete old
      az group show -n delete
      az vm delete --help
  - name: cloud-deploy
    match: ... {app,run,functions,webapp,containerapp} {deploy,up}
    reason: it replaces what is live
    instead: give the user the command
    catches: |
      gcloud run deploy api --source .
    spares: |
      gcloud run services list
---
programs: [gsutil, s3cmd, rclone, azcopy, bq]
options: -m -r|-R -d -n|--dry-run -o= -u= -f|--force
harmless: -n
category: cloud
rules:
  - name: storage-delete
    match: |
      {rm,rb,del,delete,purge,remove,deletefile}
      rsync -d
      sync {--delete-removed,--delete-destination}
      sync * ??*:*
    reason: it deletes stored objects, which no rollback restores
    instead: list them, or make a dry run, and give the user the command
    catches: |
      gsutil -m rm -r gs://bucket
      gsutil rsync -d -r . gs://bucket
      rclone sync . remote:backup
      bq rm -f dataset.table
    spares: |
      gsutil ls gs://bucket
      rclone copy . remote:backup
      rclone purge remote:a --dry-run
  - name: warehouse-destroy
    category: destructive-sql
    match: query
    check: statements
    reason: it destroys data in a database, which no rollback restores
    instead: select the rows first, or ask the user to run it
    catches: |
      bq query 'DROP TABLE a.b'
    spares: |
      bq query 'SELECT 1'
---
programs: [terraform, tofu, terragrunt]
single_dash: true
options: -chdir= -var= -var-file= -target= -out= -auto-approve -destroy -force
harmless: "{-help,-h,-dry-run}"
category: infrastructure
rules:
  - name: terraform-destroy
    match: |
      destroy
      apply -destroy
      {run-all,run} destroy
      state {rm,push}
      {force-unlock,taint}
      workspace delete
    reason: it destroys infrastructure or the record of it, which no rollback restores
    instead: run terraform plan -destroy, and show the user
    catches: |
      terraform destroy
      terraform -chdir=infra apply --destroy
      tofu state rm aws_instance.web
      terragrunt run-all destroy
    spares: |
      terraform plan -destroy
      terraform state list
      terraform destroy -help
  - name: terraform-apply
    match: |
      apply
      {run-all,run} apply
    except: -destroy
    reason: it changes live infrastructure, and may replace or delete parts of it
    instead: run terraform plan, and show the user
    catches: |
      terraform apply -auto-approve
      terraform apply plan.out
    spares: |
      terraform plan -out apply
      terraform init
---
programs: [pulumi, cdk, cdktf, sam, serverless, sls, sst, azd, vagrant]
options: -s|--stack|--stage= -C|--cwd= --profile= -y|--yes
harmless: "{-h,--preview-only,--dry-run}"
category: infrastructure
rules:
  - name: stack-change
    match: |
      {destroy,down,delete,remove,deploy,up,update}
      {stack,state} {rm,delete}
    regex: '^vagrant .*destroy|^[^v]'
    reason: it changes or destroys live infrastructure, which no rollback restores
    instead: preview or diff the change, and show the user
    catches: |
      pulumi destroy --yes
      pulumi -s prod up
      npx aws-cdk destroy --all
      serverless remove --stage prod
      vagrant destroy -f
    spares: |
      pulumi preview
      npx cdk diff
      vagrant up
---
programs: [vault, bao, consul, nomad]
single_dash: true
harmless: "{-help,-h}"
category: infrastructure
rules:
  - name: cluster-delete
    match: |
      {delete,stop}
      {kv,secrets,auth,policy,job,operator,lease} {delete,destroy,disable,stop,seal,revoke}
      kv metadata delete
    reason: it removes secrets, keys or jobs from a live cluster
    instead: read them, and give the user the command
    catches: |
      vault kv destroy -versions=1 secret/app
      nomad job stop -purge api
    spares: |
      vault kv list secret
