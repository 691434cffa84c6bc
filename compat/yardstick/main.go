//go:build linux

// Yardstick measures an etcd-compatible store or a Kubernetes API server from
// the outside, checks its answers, and prints "name value unit" lines.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

var scenarios = map[string]func(*run) error{
	"store-load":    storeLoad,
	"store-floor":   storeFloor,
	"store-stall":   storeStall,
	"store-crash":   storeCrash,
	"plane-start":   planeStart,
	"plane-load":    planeLoad,
	"plane-stall":   planeStall,
	"plane-profile": planeProfile,
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := dispatch(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "yardstick:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, args []string) error {
	if len(args) > 0 && args[0] == floorCommand {
		return serveFloor(args[1:])
	}
	if len(args) == 0 || scenarios[args[0]] == nil {
		return fmt.Errorf("usage: yardstick %s [flags]", strings.Join(slices.Sorted(maps.Keys(scenarios)), "|"))
	}
	scenario := scenarios[args[0]]

	var opt options
	sub, ref := subject{}, subject{reference: true}
	fs := flag.NewFlagSet(args[0], flag.ExitOnError)
	fs.StringVar(&sub.store, "store", "", "command prefix that takes etcd's flags")
	fs.StringVar(&sub.apiserver, "apiserver", "", "command prefix that takes kube-apiserver's flags (needs -store)")
	fs.StringVar(&sub.up, "up", "", "command prefix of an all-in-one plane that takes --data-dir and --listen")
	fs.StringVar(&ref.store, "ref-store", "etcd", "reference store for -vs")
	fs.StringVar(&ref.apiserver, "ref-apiserver", "kube-apiserver", "reference API server for -vs")
	fs.IntVar(&opt.members, "members", 1, "store members in store-load and store-stall: 1 or 3")
	fs.StringVar(&opt.profileDir, "out", ".", "where plane-profile writes its profiles")
	vs := fs.Bool("vs", false, "run the reference first; also print ref.NAME and ratio.NAME (subject/reference)")
	netns := fs.Bool("netns", true, "run in a private network namespace that has only loopback")
	_ = fs.Parse(args[1:])
	if fs.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q (quote command prefixes)", fs.Arg(0))
	}
	if opt.members != 1 && opt.members != 3 {
		return errors.New("-members must be 1 or 3")
	}
	if *netns {
		if inside, err := isolate(ctx); !inside || err != nil {
			return err
		}
	}

	if err := adoptOrphans(); err != nil {
		return err
	}

	var base report
	if *vs {
		var err error
		base, err = execute(ctx, scenario, ref, opt)
		base.print("ref.")
		if err != nil {
			return fmt.Errorf("reference: %w", err)
		}
	}
	got, err := execute(ctx, scenario, sub, opt)
	got.print("")
	if err != nil {
		return err
	}
	got.over(base).print("ratio.")
	return nil
}
