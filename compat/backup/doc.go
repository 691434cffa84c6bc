// Package backup compares what a snapshot carries, users and roles among it, with etcd, and measures a large store beside etcd's.
package backup
