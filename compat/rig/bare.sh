# rig bare: machines as a reader of docs/cluster.md has them. Nodes 1 to 3 are control machines, and 4 and 5 are workers.

bare_up() {
  local workers="4 5" n plane image
  start_machines 5 10.96.0.10
  for n in $(nodes); do
    for plane in 1 2 3; do echo "$(node_ip $plane) plane.example.com"; done | on_node "$n" tee -a /etc/hosts >/dev/null
  done
  # With nft 1.0.6, a kube-proxy 1.34 that finds its own rules drops the Services in them. So each start begins with none.
  printf '#!/bin/sh\nnft delete table ip kube-proxy\nexec stock-kube-proxy "$@"\n' >"$RIG_DIR/kube-proxy"
  # The workers can't pull, so they get each image under the name that they will ask for.
  for image in $(on_node 1 kubeadm config images list --kubernetes-version "$(kubeadm version -o short)" 2>"$RIG_DIR/log/kubeadm-images.log"); do
    case $image in
      */kube-proxy:*) load_image "$workers" "$image" "$RIG_DIR/kube-proxy" kube-proxy:stock-kube-proxy nft busybox:sh ;;
      */coredns:*) load_image "$workers" "$image" coredns ;;
    esac
  done
  for n in $workers; do
    on_node "$n" ctr --namespace k8s.io images tag localhost/busybox:1 docker.io/library/busybox:1.37 >/dev/null
    start_kubelet_unit "$n"
  done
}

# It must come before any worker joins: with its defaults, kube-proxy would resize the host's connection table.
adapt_cluster() {
  kubelet_settings | overlay_settings kubelet-config kubelet
  proxy_settings | overlay_settings kube-proxy config.conf
  simplify_dns
}

# overlay_settings CONFIGMAP KEY: each line of standard input takes the place of that top-level setting in the key's YAML.
overlay_settings() {
  local file=$RIG_DIR/settings.yaml ours
  ours=$(cat)
  in_hub kubectl -n kube-system get configmap "$1" -o "go-template={{index .data \"$2\"}}" |
    awk -v names="^($(cut -d: -f1 <<<"$ours" | paste -sd'|')):" '/^[a-zA-Z]/ { replaced = $0 ~ names } !replaced' >"$file"
  echo "$ours" >>"$file"
  in_hub kubectl -n kube-system patch configmap "$1" -p "$(printf 'data:\n  %s: |\n' "$2"; sed 's/^/    /' "$file")" >/dev/null
}
