//go:build linux

package main

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime/debug"
	"strings"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"
)

// floorCommand makes this program the floor server.
const floorCommand = "floor-server"

// storeFloor runs store-load's cas and get against a map behind a tuned
// grpc-go. With -vs, the reference is -ref-store.
func storeFloor(r *run) error {
	if !r.reference {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		r.store = self + " " + floorCommand
	}
	c, err := r.startStore(r.dir, 1)
	if err != nil {
		return err
	}
	t, err := c.fill(storeKeys)
	if err != nil {
		return err
	}
	return inOrder(t.measureSwaps, t.measureGets)
}

func serveFloor(etcdFlags []string) error {
	for _, arg := range etcdFlags {
		if addr, ok := strings.CutPrefix(arg, "--listen-client-urls=http://"); ok {
			l, err := net.Listen("tcp", addr)
			if err != nil {
				return err
			}
			debug.SetGCPercent(400)
			server := grpc.NewServer(grpc.NumStreamWorkers(2*storeClients),
				grpc.StaticStreamWindowSize(1<<20), grpc.StaticConnWindowSize(16<<20))
			pb.RegisterKVServer(server, &floor{rev: 1, kvs: map[string]*mvccpb.KeyValue{}})
			return server.Serve(l)
		}
	}
	return errors.New("--listen-client-urls is required")
}

// floor knows only the requests that table makes, and keeps no log or history.
type floor struct {
	pb.UnimplementedKVServer
	mu  sync.Mutex
	rev int64
	kvs map[string]*mvccpb.KeyValue
}

func (f *floor) Range(_ context.Context, req *pb.RangeRequest) (*pb.RangeResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.get(req.Key), nil
}

func (f *floor) get(key []byte) *pb.RangeResponse {
	resp := &pb.RangeResponse{Header: &pb.ResponseHeader{Revision: f.rev}}
	if kv := f.kvs[string(key)]; kv != nil {
		resp.Kvs, resp.Count = []*mvccpb.KeyValue{kv}, 1
	}
	return resp
}

func (f *floor) Txn(_ context.Context, req *pb.TxnRequest) (*pb.TxnResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, cmp := range req.Compare {
		if f.kvs[string(cmp.Key)].GetModRevision() != cmp.GetModRevision() {
			current := f.get(cmp.Key)
			op := &pb.ResponseOp{Response: &pb.ResponseOp_ResponseRange{ResponseRange: current}}
			return &pb.TxnResponse{Header: current.Header, Responses: []*pb.ResponseOp{op}}, nil
		}
	}
	f.rev++
	resp := &pb.TxnResponse{Header: &pb.ResponseHeader{Revision: f.rev}, Succeeded: true}
	for _, op := range req.Success {
		put := op.GetRequestPut()
		kv := &mvccpb.KeyValue{Key: put.GetKey(), Value: put.GetValue(), CreateRevision: f.rev, ModRevision: f.rev, Version: 1}
		if old := f.kvs[string(kv.Key)]; old != nil {
			kv.CreateRevision, kv.Version = old.CreateRevision, old.Version+1
		}
		f.kvs[string(kv.Key)] = kv
		done := &pb.ResponseOp_ResponsePut{ResponsePut: &pb.PutResponse{Header: resp.Header}}
		resp.Responses = append(resp.Responses, &pb.ResponseOp{Response: done})
	}
	return resp, nil
}
