package differ

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/must"
)

// TestIssuingIsJudgedAsOnTheReference has no sample in testdata, since a Pod's certificate must be new.
func TestIssuingIsJudgedAsOnTheReference(t *testing.T) {
	harness.UseLevel(t, level.Newest)
	keelson, reference := connect(t, harness.StartKeelson(t)), connect(t, harness.StartReference(t))
	key, other := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	now := time.Now().UTC().Truncate(time.Second)
	at := func(d time.Duration) string { return now.Add(d).Format(time.RFC3339) }
	chain := func(key ed25519.PrivateKey, start, end time.Duration, names ...string) string {
		leaf := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: now.Add(start), NotAfter: now.Add(end), DNSNames: names}
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must.Get(x509.CreateCertificate(rand.Reader, leaf, leaf, key.Public(), key))}))
	}
	issued := func(start, end time.Duration) change {
		return change{"/status/certificateChain": chain(key, start, end), "/status/notBefore": at(start), "/status/notAfter": at(end)}
	}
	good := chain(key, 0, 2*time.Hour)
	s := newSample(object{
		"apiVersion": "certificates.k8s.io/v1", "kind": "PodCertificateRequest", "metadata": object{"name": "issued"},
		"spec": object{
			"signerName": "a.io/b", "podName": "a", "podUID": "a", "serviceAccountName": "a", "serviceAccountUID": "a", "nodeName": "a", "nodeUID": "a",
			"stubPKCS10Request": base64.StdEncoding.EncodeToString(must.Get(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key))),
		},
		"status": object{
			"certificateChain": good, "notBefore": at(0), "beginRefreshAt": at(30 * time.Minute), "notAfter": at(2 * time.Hour),
			"conditions": []any{object{"type": "Issued", "status": "True", "reason": "R", "lastTransitionTime": at(0)}},
		},
	})
	s.unchanged, s.try = true, map[string][]change{
		"status": {
			issued(-time.Hour, time.Hour), issued(0, 59*time.Minute), issued(0, 24*time.Hour), issued(0, 25*time.Hour),
			{"/status/certificateChain": chain(other, 0, 2*time.Hour)}, {"/status/certificateChain": chain(key, 0, 2*time.Hour, "a..b", "a.")},
			{"/status/certificateChain": good + good}, {"/status/certificateChain": good + strings.ReplaceAll(good, "CERTIFICATE", "KEY")},
			{"/status/certificateChain": good + "-----BEGIN CERTIFICATE-----\nYQ==\n-----END CERTIFICATE-----\n"},
			{"/status/notBefore": at(time.Second)}, {"/status/notAfter": at(time.Hour)}, {"/status/notAfter": nil, "/status/beginRefreshAt": nil},
			{"/status/beginRefreshAt": at(9 * time.Minute)}, {"/status/beginRefreshAt": at(10 * time.Minute)}, {"/status/beginRefreshAt": at(111 * time.Minute)},
		},
		"status again": {{"/status/beginRefreshAt": at(time.Hour)}},
	}
	pl, results := newPlanner(keelson).plan(s), newTally(t)
	theirs, ours := reference.open(pl), keelson.open(pl)
	for _, p := range pl.probes {
		want := theirs.ask(p)
		results.requireValid(pl, p, want)
		results.add(pl, p, compare(pl, p, want, ours.ask(p)))
	}
}
