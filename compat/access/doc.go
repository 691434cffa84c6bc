// Package access compares whom Keelson and kube-apiserver let in, and what they admit.
package access
