# rig up: the control plane and DNS as plain processes in the hub, kubelet and kube-proxy on each node.

pki=$RIG_DIR/pki

cluster_up() {
  local etcd apiserver n
  etcd=$(program "${ETCD_BIN:-etcd}")
  apiserver=$(program "${APISERVER_BIN:-kube-apiserver}")
  start_machines "$1" "$hub_ip"
  make_pki
  start_control_plane "$etcd" "$apiserver"
  start_dns
  for n in $(nodes); do start_kubelet_and_proxy "$n"; done
  finish_cluster
}

# certificate NAME SUBJECT [OPENSSL-FLAG...] is self-signed; issue, with the same arguments, is signed by the CA.
certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 30 \
    -keyout "$pki/$1.key" -out "$pki/$1.crt" -subj "${@:2}" 2>>"$RIG_DIR/log/openssl.log"
}
issue() { certificate "$@" -CA "$pki/ca.crt" -CAkey "$pki/ca.key" -addext basicConstraints=CA:FALSE; }

# identity NAME SUBJECT: a client certificate, and $pki/NAME.conf to use it with.
identity() {
  issue "$1" "$2"
  cat >"$pki/$1.conf" <<END
apiVersion: v1
kind: Config
clusters: [{name: rig, cluster: {server: "https://$hub_ip:6443", certificate-authority: "$pki/ca.crt"}}]
users: [{name: $1, user: {client-certificate: "$pki/$1.crt", client-key: "$pki/$1.key"}}]
contexts: [{name: rig, context: {cluster: rig, user: $1}}]
current-context: rig
END
}

make_pki() {
  mkdir "$pki"
  certificate ca /CN=rig
  issue apiserver /CN=kube-apiserver \
    -addext "subjectAltName=IP:$hub_ip,IP:10.96.0.1,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local"
  openssl genrsa -out "$pki/sa.key" 2048
  identity admin /CN=admin/O=system:masters
  identity controller-manager /CN=system:kube-controller-manager
  identity scheduler /CN=system:kube-scheduler
  identity proxy /CN=system:kube-proxy
  cp "$pki/admin.conf" "$RIG_DIR/kubeconfig"
}

start_control_plane() {
  local etcd=$1 apiserver=$2 store=http://127.0.0.1:2379 elect=${RIG_LEADER_ELECT:-false}
  hub_daemon "$etcd" --data-dir="$RIG_DIR/hub/etcd" --listen-client-urls=$store --advertise-client-urls=$store
  await "the store" in_hub busybox wget -qO- $store/health
  hub_daemon "$apiserver" --etcd-servers=$store --advertise-address="$hub_ip" --secure-port=6443 \
    --service-cluster-ip-range="$service_range" --allow-privileged=true \
    --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction --client-ca-file="$pki/ca.crt" \
    --tls-cert-file="$pki/apiserver.crt" --tls-private-key-file="$pki/apiserver.key" \
    --kubelet-client-certificate="$pki/admin.crt" --kubelet-client-key="$pki/admin.key" \
    --kubelet-preferred-address-types=InternalIP \
    --service-account-issuer=https://kubernetes.default.svc.cluster.local \
    --service-account-key-file="$pki/sa.key" --service-account-signing-key-file="$pki/sa.key"
  await "the API server" in_hub kubectl get --raw /readyz
  hub_daemon kube-controller-manager --kubeconfig="$pki/controller-manager.conf" --leader-elect="$elect" --secure-port=0 \
    --use-service-account-credentials --root-ca-file="$pki/ca.crt" --service-account-private-key-file="$pki/sa.key" \
    --flex-volume-plugin-dir="$RIG_DIR/hub/flex" # Else it makes its default on the host.
  hub_daemon kube-scheduler --kubeconfig="$pki/scheduler.conf" --leader-elect="$elect" --secure-port=0
}

start_dns() {
  cat >"$RIG_DIR/hub/Corefile" <<END
. {
  bind $hub_ip
  kubernetes cluster.local {
    kubeconfig $pki/admin.conf rig
    ttl 1
  }
}
END
  hub_daemon coredns -conf "$RIG_DIR/hub/Corefile"
}

# An image that kubelet collects cannot be pulled again, so nothing is collected or evicted for want of disk.
kubelet_settings() {
  cat <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
END
}

# The zeros keep kube-proxy from resizing the connection table, which is the host's.
proxy_settings() {
  cat <<END
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
clusterCIDR: $pod_range
oomScoreAdj: 0
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
END
}

start_kubelet_and_proxy() {
  local n=$1
  identity "n$n" "/CN=system:node:n$n/O=system:nodes"
  put_file "$n" /var/lib/kubelet/config.yaml <<END
$(kubelet_settings)
clusterDNS: [$hub_ip]
clusterDomain: cluster.local
authentication: {x509: {clientCAFile: "$pki/ca.crt"}}
END
  put_file "$n" /var/lib/kube-proxy/config.yaml <<END
$(proxy_settings)
clientConnection: {kubeconfig: "$pki/proxy.conf"}
END
  node_daemon "$n" kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig="$pki/n$n.conf" --node-ip="$(node_ip "$n")"
  node_daemon "$n" kube-proxy --config=/var/lib/kube-proxy/config.yaml
}

# Adds the volumes and returns once a Pod can be created and find a Service.
finish_cluster() {
  local n
  volumes | in_hub kubectl create -f - >/dev/null
  for n in $(nodes); do
    await "node $n to be Ready" in_hub kubectl wait --for=condition=Ready "node/n$n" --timeout=5s
  done
  await "the controller manager" in_hub kubectl get serviceaccount/default configmap/kube-root-ca.crt
  await "DNS" in_hub getent hosts kubernetes.default.svc.cluster.local
}

# Nothing recycles a volume, so a new claim never finds an old claim's data.
volumes() {
  local n v
  cat <<END
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
END
  for n in $(nodes); do
    for v in $(seq "${RIG_VOLUMES:-12}"); do
      install -d -m 777 "$RIG_DIR/n$n/lib/volumes/$v"
      cat <<END
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: n$n-$v}
spec:
  storageClassName: local
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /var/lib/volumes/$v}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n$n]}]}]}}
END
    done
  done
}
