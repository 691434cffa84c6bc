package etcdapi

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"google.golang.org/grpc/credentials"
)

// finishedHandshake tells gRPC of a handshake that the listener has made, to learn whether the client speaks gRPC at all.
type finishedHandshake struct{}

func (finishedHandshake) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if secure, ok := conn.(interface{ ConnectionState() tls.ConnectionState }); ok {
		return conn, credentials.TLSInfo{State: secure.ConnectionState()}, nil
	}
	return conn, nil, nil
}

func (finishedHandshake) ClientHandshake(context.Context, string, net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return nil, nil, errors.ErrUnsupported
}

func (finishedHandshake) Info() credentials.ProtocolInfo            { return credentials.ProtocolInfo{} }
func (h finishedHandshake) Clone() credentials.TransportCredentials { return h }
func (finishedHandshake) OverrideServerName(string) error           { return nil }
