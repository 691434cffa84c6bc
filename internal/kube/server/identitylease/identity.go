// Package identitylease keeps the Lease by which a cluster counts this API server, as kube-apiserver does, and deletes
// those of servers that are gone.
package identitylease

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"log/slog"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/server/periodic"
)

const (
	identityLabel = "apiserver.kubernetes.io/identity"
	// component is the name by which clients count a cluster's API servers.
	component        = "kube-apiserver"
	identityLifetime = time.Hour
	renewEvery       = 10 * time.Second
)

// Start returns once it has tried to take the Lease that is named after hostname. Without a hostname it does nothing.
func Start(ctx context.Context, api kind.API, hostname string, logger *slog.Logger) (stop func()) {
	if hostname == "" {
		return func() {}
	}
	i := newIdentity(api, hostname)
	return periodic.Start(ctx, logger,
		periodic.Job{What: "renew the identity Lease", Do: i.renew, Every: renewEvery},
		periodic.Job{What: "collect stale identity Leases", Do: i.collectStale, Every: identityLifetime})
}

// An identity is the Lease of one server. It is named after the machine, so a restart takes it over.
type identity struct {
	api                    kind.API
	hostname, name, holder string
}

func newIdentity(api kind.API, hostname string) *identity {
	var seed []byte
	for _, part := range []string{hostname, component} {
		seed = append(binary.BigEndian.AppendUint16(seed, uint16(len(part))), part...)
	}
	sum := sha256.Sum256(seed)
	name := "apiserver-" + strings.ToLower(base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(sum[:16]))
	return &identity{api: api, hostname: hostname, name: name, holder: name + "_" + string(uuid.NewUUID())}
}

func identityRef(name string) kind.Ref {
	return kind.Ref{Resource: coordinationv1.SchemeGroupVersion.WithResource("leases"), Namespace: metav1.NamespaceSystem, Name: name}
}

func (i *identity) renew(ctx context.Context) error {
	return kind.Upsert(ctx, i.api.Update, i.api, identityRef(i.name), &coordinationv1.Lease{}, func(lease *coordinationv1.Lease) {
		metav1.SetMetaDataLabel(&lease.ObjectMeta, identityLabel, component)
		if len(validation.IsValidLabelValue(i.hostname)) == 0 {
			metav1.SetMetaDataLabel(&lease.ObjectMeta, corev1.LabelHostname, i.hostname)
		}
		lease.Spec.HolderIdentity = &i.holder
		lease.Spec.LeaseDurationSeconds = new(int32(identityLifetime / time.Second))
		lease.Spec.RenewTime = new(metav1.NowMicro())
	})
}

// collectStale deletes the Leases of servers that are gone. One that is renewed meanwhile stays.
func (i *identity) collectStale(ctx context.Context) error {
	ofServers := kind.Selector{Labels: labels.SelectorFromSet(labels.Set{identityLabel: component})}
	leases, err := kind.List[*coordinationv1.Lease](ctx, i.api, identityRef(""), ofServers)
	for _, lease := range leases {
		renewed, seconds := lease.Spec.RenewTime, lease.Spec.LeaseDurationSeconds
		if renewed != nil && seconds != nil && time.Since(renewed.Time) < time.Duration(*seconds)*time.Second {
			continue
		}
		unchanged := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &lease.ResourceVersion}}
		if failed := i.api.Delete(ctx, identityRef(lease.Name), unchanged); !apierrors.IsNotFound(failed) && !apierrors.IsConflict(failed) {
			err = errors.Join(err, failed)
		}
	}
	return err
}
