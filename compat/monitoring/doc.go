// Package monitoring shows with a real Prometheus that a platform's rules for etcd and the API server work on Keelson.
// Its test has the tag slow, and needs prometheus on the PATH.
package monitoring
