package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/kube/server"
	"github.com/keelson/keelson/internal/snapshot"
	"github.com/keelson/keelson/internal/store/datadir"
	"github.com/keelson/keelson/internal/up"
)

func savePlane(ctx context.Context, flags *storeClient, kubeconfig, path string, stderr io.Writer) error {
	config, err := loadKubeconfig(kubeconfig)
	if err != nil {
		return err
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	ctx, cancel := flags.limit(ctx)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(config.Host, "/")+server.SnapshotPath, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		refusal := metav1.Status{Message: "it must be a plane that keelson up runs"}
		_ = json.NewDecoder(io.LimitReader(resp.Body, 4<<10)).Decode(&refusal) // Another server may send anything.
		return fmt.Errorf("%s answers %s: %q", config.Host, resp.Status, refusal.Message)
	}
	progress, finish := showProgress(stderr)
	defer finish()
	return snapshot.SaveFrom(resp.Body, resp.ContentLength, path, progress)
}

func saveStopped(ctx context.Context, dir, path string) error {
	save, running := snapshot.SaveStopped, "--endpoints"
	if up.IsPlane(dir) {
		save, running = up.SaveStopped, "--kubeconfig"
	}
	err := save(ctx, dir, path)
	if errors.Is(err, datadir.ErrInUse) {
		return fmt.Errorf("%w: stop that one, or save from it with %s", datadir.ErrInUse, running)
	}
	return err
}
