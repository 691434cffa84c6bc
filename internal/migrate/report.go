// Package migrate says whether a cluster can move from etcd and kube-apiserver to Keelson, and how.
//   - It only reads: manifests, the files that they name, a snapshot, and the keys for its encrypted objects.
//   - It judges by the tables and the kinds that the servers themselves use.
//   - A report names flags, keys and fields, and no stored value.
package migrate

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/keelson/keelson/internal/kube/pipeline/encryption"
	"github.com/keelson/keelson/internal/snapshot"
)

// Config names what is checked.
type Config struct {
	// Manifests is a folder of static Pod manifests. It may be empty if there is a snapshot.
	Manifests string
	// Snapshot, if set, is a file from etcdctl snapshot save.
	Snapshot string
	// EncryptionConfig, if set, has the keys with which the snapshot's objects are encrypted.
	EncryptionConfig string
}

// A Report is the outcome of a check.
type Report struct {
	store, apiServer *component
	objects          *findings
	// peers are the store's members by the snapshot. kubeadm's manifest lists only those that joined before its own.
	peers []string
}

// findings are what was found in one subject.
type findings struct {
	title string
	// obstacles must be removed before the move. Notes need only be known.
	obstacles, notes []string
}

// Check reads a cluster's files. An error means that they couldn't be judged.
func Check(ctx context.Context, cfg Config) (_ *Report, err error) {
	r := &Report{}
	if cfg.Manifests != "" {
		if r.store, r.apiServer, err = readManifests(cfg.Manifests); err != nil {
			return nil, err
		}
	}
	if cfg.Snapshot != "" {
		if err := r.readSnapshot(ctx, cfg); err != nil {
			return nil, err
		}
	}
	r.apiServer.judgeFiles()
	return r, nil
}

func (r *Report) readSnapshot(ctx context.Context, cfg Config) error {
	file, err := snapshot.Open(cfg.Snapshot, snapshot.Options{})
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	if r.peers, err = file.Peers(); err != nil {
		return err
	}
	prefix := strings.TrimSuffix(path.Join("/", r.apiServer.flag("etcd-prefix", "/registry")), "/") + "/"
	var keys *encryption.Keys
	if cfg.EncryptionConfig != "" {
		if keys, err = encryption.Load(ctx, cfg.EncryptionConfig); err != nil {
			return err
		}
	}
	mismatch, err := r.applyLevel(ctx, file, prefix, keys)
	if err != nil {
		return err
	}
	if r.objects, err = checkObjects(ctx, cfg, file, prefix, keys); err == nil && mismatch != nil {
		r.objects.obstacles = append(r.objects.obstacles, mismatch.Error())
	}
	return err
}

func (r *Report) sections() (sections []*findings) {
	for _, c := range []*component{r.store, r.apiServer} {
		if c != nil {
			sections = append(sections, &c.findings)
		}
	}
	if r.objects != nil {
		sections = append(sections, r.objects)
	}
	return sections
}

// Obstacles returns how many findings stand in the way.
func (r *Report) Obstacles() (count int) {
	for _, section := range r.sections() {
		count += len(section.obstacles)
	}
	return count
}

// Write prints the findings, the verdict, and the steps over and back.
func (r *Report) Write(w io.Writer) error {
	var b strings.Builder
	for _, section := range r.sections() {
		fmt.Fprintln(&b, section.title)
		for _, text := range section.obstacles {
			fmt.Fprintln(&b, "  obstacle:", text)
		}
		for _, text := range section.notes {
			fmt.Fprintln(&b, "  note:", text)
		}
		if len(section.obstacles)+len(section.notes) == 0 {
			fmt.Fprintln(&b, "  nothing to change")
		}
		fmt.Fprintln(&b)
	}
	objectsFit := r.objects == nil || len(r.objects.obstacles) == 0
	fmt.Fprintln(&b, verdict("The store", r.store, true))
	fmt.Fprintln(&b, verdict("The API server", r.apiServer, objectsFit))
	if r.objects == nil {
		fmt.Fprintln(&b, "The objects were not checked: give --snapshot.")
	}
	r.writeSteps(&b)
	_, err := io.WriteString(w, b.String())
	return err
}

func verdict(subject string, c *component, dataFits bool) string {
	switch {
	case !dataFits || c != nil && len(c.obstacles) > 0:
		return subject + " can't move yet."
	case c == nil:
		return subject + "'s flags were not checked: no manifest of it was read."
	default:
		return subject + " can move."
	}
}
