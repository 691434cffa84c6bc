// Package apiserver tests keelson apiserver as a process: on etcd and on Keelson's store, through their failures,
// beside kube-apiserver, and under the real controller manager and scheduler.
package apiserver
