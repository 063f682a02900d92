# Containers and clusters.
---
programs: [kubectl, oc, k3s, microk8s.kubectl]
options: >-
  -n|--namespace= --context= --cluster= --kubeconfig= --user= -s|--server= --as= -l|--selector= -f|--filename= -k|--kustomize=
  -o|--output= -c|--container= --dry-run[=] --replicas= -A|--all-namespaces --all --force --prune -i|--stdin -t|--tty -v=
runs: [{after: exec, skip: 1, remote: true}]
harmless: "{-h,--dry-run=client,--dry-run=server,--dry-run=true}"
category: kubernetes
rules:
  - name: kubectl-delete
    match: |
      {delete,drain,delete-project}
      scale --replicas=0
      replace --force
      apply {--prune,--force}
    reason: it removes workloads or data from a cluster, which no rollback restores
    instead: run it with --dry-run=server, and show the user
    catches: |
      kubectl delete namespace prod
      kubectl -n prod --context live delete pvc --all
      kubectl --request-timeout 5s delete -f app.yaml
      kubectl delete pod web --dry-run=none
      kubectl drain node-1
      kubectl scale deploy/web --replicas 0
      kubectl apply --prune -f .
    spares: |
      kubectl get pods -n delete
      kubectl delete pod web --dry-run=client
      kubectl auth can-i delete pods
      kubectl config delete-context old
      kubectl exec web -- ls delete
  - name: kubectl-change
    decision: audit
    match: |
      {apply,patch,replace,edit,scale,set,cordon,taint}
      rollout {restart,undo}
    reason: it changes a live cluster
    instead: run kubectl diff first
    catches: |
      kubectl apply -f app.yaml
    spares: |
      kubectl diff -f app.yaml
---
programs: [helm, helmfile]
options: -n|--namespace= --kube-context= --kubeconfig= -f|--values|--file= -e|--environment= --set= --dry-run[=] --force
commands:
  uninstall|delete|del|un: ""
harmless: "{-h,--dry-run}"
category: kubernetes
rules:
  - name: helm-remove
    match: |
      {uninstall,rollback,destroy}
      upgrade {--force,--reset-values}
    reason: it removes or replaces a live release, which belay cannot roll back
    instead: run it with --dry-run, and show the user
    catches: |
      helm uninstall web
      helm -n prod del web
      helm rollback web 3
      helmfile destroy
    spares: |
      helm list
      helm uninstall web --dry-run
      helm repo remove old
  - name: helm-change
    decision: audit
    match: "{install,upgrade,apply,sync}"
    reason: it changes a live cluster
    instead: run helm template first
    catches: |
      helm upgrade --install web ./chart
    spares: |
      helm template ./chart
  - name: helm-push
    category: publishing
    match: push
    reason: a published chart cannot be taken back
    instead: package it, and let the user push it
    catches: |
      helm push web.tgz oci://example.com/charts
    spares: |
      helm package ./chart
---
programs: [kind, minikube, k3d, kubeadm, argocd, flux, istioctl, velero]
harmless: "{-h,--dry-run}"
category: kubernetes
rules:
  - name: cluster-remove
    match: |
      {delete,reset,uninstall}
      {cluster,app,proj,backup} delete
    reason: it removes a cluster or what runs on it, which no rollback restores
    instead: give the user the command
    catches: |
      kind delete cluster
      argocd app delete web
    spares: |
      kind get clusters
---
programs: [docker, podman, nerdctl]
options: -H|--host= --context= --config= --log-level= -f|--force -v|--volumes -a|--all
commands:
  exec: -e|--env= --env-file= -u|--user= -w|--workdir= -i|--interactive -t|--tty -d|--detach --privileged
  run|create: >-
    -v|--volume= --mount= --pid= --cap-add= --privileged -e|--env= --env-file= -u|--user= -w|--workdir= -p|--publish= --name=
    --network|--net= --entrypoint= --platform= -i -t -d --rm -m|--memory= --cpus= --shm-size= -l|--label= -h|--hostname= --restart=
    --add-host= --device= --gpus= --tmpfs= --ulimit= --security-opt= --cap-drop= --pull= --ipc= --volumes-from= --dns= --link=
  container: -e|--env= -u|--user= -w|--workdir= -i -t
  compose: >-
    -f|--file= -p|--project-name= --profile= --env-file= --project-directory= -v|--volumes --rmi= -e|--env= -u|--user= -w|--workdir=
    -T -d --dry-run
runs:
  - {after: exec, skip: 1, remote: true}
  - {after: container exec, skip: 1, remote: true}
  - {after: run, skip: 1, remote: true, throwaway: true}
  - {after: compose exec, skip: 1, remote: true}
  - {after: compose run, skip: 1, remote: true, throwaway: true}
harmless: --dry-run
category: containers
rules:
  - name: docker-destroy
    match: |
      {system,volume,container} prune
      image prune -a
      system reset
      {volume,stack,service,secret,node,machine} {rm,remove}
      compose {down,rm} -v
      compose down --rmi
      swarm leave
      rm -v
    reason: it deletes volumes, containers or images for good, other projects' too
    instead: remove by name what you made, and keep the volumes
    catches: |
      docker system prune -af --volumes
      docker volume rm pgdata
      docker --context prod compose -f a.yml down -v
      docker image prune --all
    spares: |
      docker compose down
      docker ps -a
      docker image prune
      docker run --rm -v "$PWD:/src" alpine ls
  - name: docker-remove-many
    match: |
      {rm,rmi,kill}
      {container,image} {rm,remove,kill}
    check: many
    reason: it removes containers or images in bulk, other projects' too
    instead: remove by name what you made
    catches: |
      docker rm -f a b c d
      docker rm -f $(docker ps -aq)
      docker images -q | xargs docker rmi
    spares: |
      docker rm -f web db
  - name: docker-remove
    decision: audit
    match: |
      {rm,rmi,kill,stop}
      {container,image,network} {rm,remove,kill,stop}
    reason: it stops or removes a container or an image
    instead: check that it is one that you made
    catches: |
      docker rm -f test-db
    spares: |
      docker logs test-db
  - name: docker-host-access
    category: privilege-escalation
    match: |
      run {--privileged,--pid=host,--cap-add=ALL,--cap-add=SYS_ADMIN}
      run {-v=/:*,-v=/etc:*,-v=/root*,-v=/home:*,-v=*docker.sock*,--mount=*=/?target=*,--mount=*=/?dst=*,--mount=*docker.sock*}
    reason: the container would have root's reach over the host, outside the sandbox
    instead: mount only the workspace, with no extra privilege
    catches: |
      docker run --privileged alpine
      docker run -it -v /:/host alpine chroot /host
      docker run --volume=/var/run/docker.sock:/s alpine
    spares: |
      docker run -v /tmp/data:/data alpine tool --privileged
      docker run --rm alpine rm -rf /usr
  - name: docker-push
    category: publishing
    match: |
      push
      {image,manifest,compose} push
      {build,buildx} --push
    reason: it publishes an image, perhaps over a tag that is in use
    instead: build it, and let the user push it
    catches: |
      docker push example/app:latest
      docker buildx build --push -t example/app .
    spares: |
      docker build -t push .
---
programs: [docker-compose, podman-compose]
options: -f|--file= -p|--project-name= --profile= --env-file= -v|--volumes --rmi= -e= -u|--user= -w= -T -d
runs:
  - {after: exec, skip: 1, remote: true}
  - {after: run, skip: 1, remote: true, throwaway: true}
category: containers
rules:
  - name: compose-destroy
    match: |
      {down,rm} -v
      down --rmi
    reason: it deletes the project's volumes or images for good
    instead: leave out --volumes
    catches: |
      docker-compose -f dev.yml down --volumes
    spares: |
      docker-compose down
