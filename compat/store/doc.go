// Package store compares `keelson store` with etcd, and runs real clients on a cluster of it.
package store
