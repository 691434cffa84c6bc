// Package schema compares what Keelson and kube-apiserver say about their API: discovery and OpenAPI.
package schema
