// Package archive proves continuous backup on etcd and on a real S3 server, and undo on kube-apiserver with the stock controllers.
package archive
