// Package bench measures Keelson beside etcd and kube-apiserver, and writes the figures into docs/performance.md.
//   - Both sides run the same load one after the other, with every write durable.
//   - CPU time and memory are the servers' own, read from outside.
//   - A wrong answer fails a benchmark. A slow one never does.
package bench
