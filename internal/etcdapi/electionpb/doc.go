// Package electionpb is the wire format of etcd's Election service. After a change to election.proto,
// run protoc-gen-go and protoc-gen-go-grpc on it, with paths=source_relative.
package electionpb
