package server

import "net/http"

// withGrownStack gives a request's goroutine the stack that it will need. Go doubles a stack that is full and adjusts every
// frame on it, so growing it once, while it is shallow, is cheaper. BenchmarkTricks/stack in compat/bench shows by how much.
func withGrownStack(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodGet {
			useStack[[10 << 10]byte](0)
		} else {
			useStack[[20 << 10]byte](0)
		}
		next.ServeHTTP(w, req)
	})
}

//go:noinline
func useStack[Room [10 << 10]byte | [20 << 10]byte](at int) byte {
	var room Room
	return room[at]
}
