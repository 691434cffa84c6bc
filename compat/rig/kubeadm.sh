# rig kubeadm: node 1 is a control plane made by kubeadm init. Node 2 joins it as a worker,
# or nodes 2 and 3 as further control planes, which then run the Pods too. The hub only runs clients and the balancer.

kubeadm_up() {
  local planes=$1 token key n endpoint
  [[ $planes == [13] ]] || die "there can be 1 or 3 control planes, not $planes"
  token=$(kubeadm token generate) key=$(kubeadm certs certificate-key)
  start_machines $((planes == 1 ? 2 : planes)) 10.96.0.10
  endpoint=$(node_ip 1):6443
  if ((planes > 1)); then
    endpoint=$hub_ip:6443
    start_balancer
  fi
  init_config "$token" "$key" "$endpoint" >"$RIG_DIR/init.yaml"
  write_patches
  seq "$planes" >"$RIG_DIR/control-planes"
  load_kubeadm_images
  run_kubeadm 1 init --config "$RIG_DIR/init.yaml" --upload-certs
  on_node 1 cat /etc/kubernetes/admin.conf >"$RIG_DIR/kubeconfig"
  simplify_dns
  for n in $(nodes | tail -n +2); do
    join_config "$n" "$token" "$endpoint" >"$RIG_DIR/join.yaml"
    ((planes == 1)) || echo "controlPlane: {certificateKey: \"$key\", localAPIEndpoint: {advertiseAddress: $(node_ip "$n")}}" >>"$RIG_DIR/join.yaml"
    run_kubeadm "$n" join --config "$RIG_DIR/join.yaml"
  done
  finish_cluster
}

# A connection goes to any API server that takes it.
start_balancer() {
  install /dev/stdin "$RIG_DIR/hub/forward" <<END
#!/bin/sh
for server in \$(shuf -e $(for n in $(nodes); do node_ip "$n"; done | xargs)); do
  busybox nc "\$server" 6443 2>/dev/null && exit
done
END
  hub_daemon busybox nc -ll -p 6443 -e "$RIG_DIR/hub/forward"
}

# From 1.35, kubeadm must be told to accept cgroup v1.
registration() { echo "nodeRegistration: {imagePullPolicy: Never, ignorePreflightErrors: [SystemVerification], taints: [], kubeletExtraArgs: [{name: node-ip, value: $(node_ip "$1")}]}"; }

# init_config TOKEN CERTIFICATE-KEY ENDPOINT. With the version given, kubeadm does not look one up on the internet.
init_config() {
  cat <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: $1}]
certificateKey: "$2"
localAPIEndpoint: {advertiseAddress: $(node_ip 1)}
$(registration 1)
patches: {directory: "$RIG_DIR/patches"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $(kubeadm version -o short)
imageRepository: localhost
controlPlaneEndpoint: $3
networking: {podSubnet: $pod_range, serviceSubnet: $service_range}
---
$(kubelet_settings)
---
$(proxy_settings)
END
}

# join_config N TOKEN ENDPOINT
join_config() {
  local ca_hash
  ca_hash=$(on_node 1 openssl x509 -in /etc/kubernetes/pki/ca.crt -noout -pubkey | openssl pkey -pubin -outform DER | sha256sum)
  cat <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery: {bootstrapToken: {apiServerEndpoint: "$3", token: $2, caCertHashes: ["sha256:${ca_hash%% *}"]}}
$(registration "$1")
patches: {directory: "$RIG_DIR/patches"}
END
}

# kubeadm's manifests run each program by name, so whatever stands under that name and tag is what runs.
load_kubeadm_images() {
  local planes images image
  planes=$(<"$RIG_DIR/control-planes")
  images=$(on_node 1 kubeadm config images list --image-repository localhost --kubernetes-version "$(kubeadm version -o short)" \
    2>"$RIG_DIR/log/kubeadm-images.log")
  [[ -z ${KEELSON_IMAGE:-} ]] || load_archive "$planes" "$KEELSON_IMAGE"
  for image in $images; do
    case $image in
      */etcd:*) load_replaceable "$planes" "$image" "${ETCD_BIN:-etcd}:etcd" ;;
      */kube-apiserver:*) load_replaceable "$planes" "$image" "${APISERVER_BIN:-kube-apiserver}:kube-apiserver" ;;
      */kube-controller-manager:*) load_image "$planes" "$image" kube-controller-manager ;;
      */kube-scheduler:*) load_image "$planes" "$image" kube-scheduler ;;
      */kube-proxy:*) load_image "$(nodes)" "$image" kube-proxy nft ;;
      */coredns:*) load_image "$(nodes)" "$image" coredns ;;
      */pause:*) load_pause "$(nodes)" "$image" ;;
    esac
  done
}

# load_replaceable NODES NAME:TAG FILE:NAME is load_image, unless Keelson's image takes its place by a patch.
# An upgrade pulls the stock image all the same, so something must have its name.
load_replaceable() { if [[ -n ${KEELSON_IMAGE:-} ]]; then load_pause "$1" "$2"; else load_image "$@"; fi; }

# The manual's own commands write the patches.
write_patches() {
  if [[ -n ${KEELSON_IMAGE:-} ]]; then
    sed -n '/^mkdir -p patches/,/^done/p' "$here/../../docs/kubeadm.md" | (cd "$RIG_DIR" && bash -e)
  else
    mkdir -p "$RIG_DIR/patches"
  fi
}

# start_kubelet_unit N: there is no systemd, so a loop plays the unit that keeps starting kubelet.
start_kubelet_unit() {
  local n=$1
  on_node "$n" install -D /dev/stdin /run/kubelet <<END
#!/bin/sh
while sleep 1; do
  [ -f /var/lib/kubelet/config.yaml ] && [ -f /var/lib/kubelet/kubeadm-flags.env ] || continue
  . /var/lib/kubelet/kubeadm-flags.env
  kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \\
    --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \$KUBELET_KUBEADM_ARGS &
  echo \$! >/run/kubelet.pid
  wait
done
END
  node_daemon "$n" /run/kubelet
}

# run_kubeadm N init|join FLAG...
run_kubeadm() {
  local n=$1 log=$RIG_DIR/log/n$1-kubeadm.log; shift
  start_kubelet_unit "$n"
  on_node "$n" kubeadm "$@" &>"$log" || { tail "$log" >&2; die "kubeadm $1 failed: see $log, then run 'rig down'"; }
}

# conda-forge's CoreDNS is too old for kubeadm's Corefile, and there is no server to forward to.
simplify_dns() {
  in_hub kubectl -n kube-system patch configmap coredns \
    -p '{"data": {"Corefile": ". {\n health\n ready\n kubernetes cluster.local in-addr.arpa ip6.arpa {\n  pods insecure\n  ttl 1\n }\n}\n"}}' >/dev/null
  in_hub kubectl -n kube-system delete pods -l k8s-app=kube-dns --wait=false >/dev/null
}
