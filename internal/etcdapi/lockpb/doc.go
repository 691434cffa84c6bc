// Package lockpb is the wire format of etcd's Lock service. After a change to lock.proto,
// run protoc-gen-go and protoc-gen-go-grpc on it, with paths=source_relative.
package lockpb
