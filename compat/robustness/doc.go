// Package robustness runs the traffic and the validator of etcd's tests/robustness against three members of Keelson,
// while they are killed, paused and partitioned. KEELSON names the binary.
package robustness
