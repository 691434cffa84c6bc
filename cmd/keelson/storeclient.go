package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/keelson/keelson/internal/configfile"
)

// storeClient is how a command reaches a store: etcdctl's flags, and its ETCDCTL_* variables.
type storeClient struct {
	flags  *pflag.FlagSet
	spec   clientv3.ConfigSpec
	secure clientv3.SecureConfig
	files  configfile.ClientFiles
	auth   clientv3.AuthConfig
}

func addStoreClientFlags(to *pflag.FlagSet) *storeClient {
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	c := &storeClient{flags: f}
	f.StringSliceVar(&c.spec.Endpoints, "endpoints", []string{"127.0.0.1:2379"}, "client `URLs` of members")
	f.StringVar(&c.files.CA, "cacert", "", "`file` of the authorities that sign the members' certificates")
	f.StringVar(&c.files.Cert, "cert", "", "`file` of the client certificate")
	f.StringVar(&c.files.Key, "key", "", "`file` of the client certificate's key")
	f.BoolVar(&c.secure.InsecureTransport, "insecure-transport", true, "use no TLS, unless a URL or another flag asks for it")
	f.BoolVar(&c.secure.InsecureSkipVerify, "insecure-skip-tls-verify", false, "accept any certificate from a member")
	f.StringVar(&c.auth.Username, "user", "", "`name[:password]` of the user")
	f.StringVar(&c.auth.Password, "password", "", "the user's `password`")
	f.StringVar(&c.auth.Token, "auth-jwt-token", "", "a `token` to use in place of a password")
	f.DurationVar(&c.spec.DialTimeout, "dial-timeout", 2*time.Second, "time allowed for connecting")
	f.DurationVar(&c.spec.RequestTimeout, "command-timeout", 0, "time allowed for the whole command; 0 means no limit")
	f.DurationVar(&c.spec.KeepAliveTime, "keepalive-time", 2*time.Second, "silence after which a connection is tested")
	f.DurationVar(&c.spec.KeepAliveTimeout, "keepalive-timeout", 6*time.Second, "time allowed for that test")
	f.IntVar(&c.spec.MaxCallSendMsgSize, "max-request-bytes", 0, "largest message to send; 0 means 2 MiB")
	f.IntVar(&c.spec.MaxCallRecvMsgSize, "max-recv-bytes", 0, "largest message to receive; 0 means 2 GiB")
	f.Bool("debug", false, "has no effect")
	f.Bool("hex", false, "has no effect")
	f.StringP("write-out", "w", "simple", "has no effect")
	for _, name := range []string{"debug", "hex", "write-out"} {
		f.Lookup(name).Hidden = true
	}
	to.AddFlagSet(f)
	return c
}

// named reports whether the user has said where a store is, or who they are to it.
func (c *storeClient) named() bool {
	return slices.ContainsFunc([]string{"endpoints", "cacert", "cert", "user"}, func(name string) bool {
		return c.flags.Changed(name) || os.Getenv(variableFor(name)) != ""
	})
}

// limit applies --command-timeout. Its variable counts only after config.
func (c *storeClient) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.spec.RequestTimeout > 0 {
		return context.WithTimeout(ctx, c.spec.RequestTimeout)
	}
	return context.WithCancel(ctx)
}

func variableFor(flag string) string {
	return "ETCDCTL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func (c *storeClient) config(ctx context.Context) (cfg *clientv3.Config, err error) {
	c.flags.VisitAll(func(f *pflag.Flag) {
		name := variableFor(f.Name)
		if value := os.Getenv(name); value != "" && !f.Changed && f.Value.Set(value) != nil {
			err = fmt.Errorf("%s is not a valid %s", name, f.Value.Type())
		}
	})
	if err != nil {
		return nil, err
	}
	if c.auth.Password == "" {
		c.auth.Username, c.auth.Password, _ = strings.Cut(c.auth.Username, ":")
	}
	if c.auth.Username != "" && c.auth.Password == "" {
		return nil, errors.New("--user needs a password: give it in ETCDCTL_PASSWORD, in --password, or after a colon")
	}
	c.spec.Secure, c.spec.Auth = &c.secure, &c.auth
	if cfg, err = clientv3.NewClientConfig(&c.spec, zap.NewNop()); err != nil {
		return nil, err
	}
	secure, err := c.files.TLS(nil)
	if err != nil {
		return nil, fmt.Errorf("--cacert, --cert or --key: %w", err)
	}
	if secure != nil {
		cfg.TLS, secure.InsecureSkipVerify = secure, c.secure.InsecureSkipVerify
	}
	cfg.Context, cfg.Logger = ctx, zap.NewNop()
	return cfg, nil
}
