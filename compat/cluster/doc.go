// Package cluster runs real kubelets and Pods on Keelson, with the rig. It needs root:
//
//	go test -C compat -tags rig -timeout 1h ./cluster
//
// With -reference, the same scenarios run on etcd and kube-apiserver.
package cluster
