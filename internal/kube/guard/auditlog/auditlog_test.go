package auditlog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	auditinternal "k8s.io/apiserver/pkg/apis/audit"
)

func TestRotationLosesNoEvent(t *testing.T) {
	policy, logs := filepath.Join(t.TempDir(), "policy.yaml"), t.TempDir()
	if err := os.WriteFile(policy, []byte("{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := Open(Config{PolicyFile: policy, File: File{
		Delivery: Delivery{Mode: BlockingStrict}, Path: filepath.Join(logs, "audit.log"), Format: "json", MaxMegabytes: 1,
	}})
	if err != nil {
		t.Fatal(err)
	}
	for range 5 {
		if !log.Sink.ProcessEvents(&auditinternal.Event{RequestURI: strings.Repeat("x", 400<<10)}) {
			t.Fatal("an event was refused")
		}
		time.Sleep(time.Millisecond) // A rotated file is named after its millisecond.
	}
	log.Close()

	files, _ := filepath.Glob(filepath.Join(logs, "audit*.log")) // The pattern is well formed.
	var events int
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil || len(text) > 1<<20 {
			t.Errorf("%s has %d bytes, %v", file, len(text), err)
		}
		events += strings.Count(string(text), "\n")
	}
	if len(files) != 3 || events != 5 {
		t.Errorf("%d files hold %d events, want 3 and 5", len(files), events)
	}
}
