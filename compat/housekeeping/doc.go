// Package housekeeping compares Keelson's controllers with kube-controller-manager's, and its copy of a snapshot with the cluster.
package housekeeping
