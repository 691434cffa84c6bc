//go:build linux

package main

import (
	"fmt"
	"net"
	"time"
)

// delayed starts three members whose peer URLs are relays on loopback, which hold all bytes for d each way.
func delayed(d time.Duration) *cluster {
	peerDelay = d
	for i := 0; d > 0 && i < 3; i++ {
		l := must(net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", 12381+i*10)))
		go func() {
			for {
				from, err := l.Accept()
				if err != nil {
					return
				}
				if to, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", 12380+i*10)); err != nil {
					_ = from.Close()
				} else {
					go relay(from, to, d)
					go relay(to, from, d)
				}
			}
		}()
	}
	return stores(3)
}

func relay(from, to net.Conn, d time.Duration) {
	type chunk struct {
		due  time.Time
		data []byte
	}
	held := make(chan chunk, 4096)
	go func() {
		defer func() { _ = to.Close() }()
		for c := range held {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data)
		}
	}()
	defer close(held)
	for buf := make([]byte, 64<<10); ; {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		held <- chunk{time.Now().Add(d), append([]byte{}, buf[:n]...)}
	}
}
