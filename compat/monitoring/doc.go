// Package monitoring holds Keelson's metrics against kube-apiserver's, and against a platform's rules for etcd and the API server.
// The test of the rules has the tag slow, and needs prometheus on the PATH.
package monitoring
