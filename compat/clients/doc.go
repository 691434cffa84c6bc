// Package clients drives Keelson with stock kubectl and Helm, as its users do.
// With -reference the same tests run on kube-apiserver, which shows that they ask for the right things.
package clients
