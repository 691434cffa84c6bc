// Package offline has the informers and clients that Kubernetes' admission libraries ask for. None of them runs or connects.
//
// The libraries were written for a server that watches itself over the network, while Keelson's plugins read its cache.
// So each informer and client here is a real one, with only the methods replaced that the libraries rely on. If a later
// release of a library calls another method, it gets an error.
//
// The clientset and the informer factory are the exceptions. They have an accessor for each API group, and real ones
// would link every group's client into the binary, which adds 15 MB. Ours have the groups that are used. An accessor
// has no way to return an error, so those of the other groups unwind the call to Recover, which makes one.
package offline

import "fmt"

// notProvided names something that a library has asked for in vain.
type notProvided string

func (what notProvided) Error() string {
	return fmt.Sprintf("an admission library wants %s, which Keelson doesn't provide", string(what))
}

// Recover must be deferred by whoever calls a library that has a Clientset or a Factory.
// It sets err if the library has asked for an API group that they lack.
func Recover(err *error) {
	switch cause := recover().(type) {
	case nil:
	case notProvided:
		*err = cause
	default:
		panic(cause)
	}
}
