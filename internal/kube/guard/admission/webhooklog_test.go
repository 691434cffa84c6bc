package admission_test

import (
	"bytes"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apiserver/pkg/util/webhook"

	"github.com/keelson/keelson/internal/kube/guard/admission"
)

func TestFailingWebhookIsSummarized(t *testing.T) {
	for _, line := range []string{
		"Failed calling webhook, failing open a.example.com: refused",
		"Failed to make webhook authenticator request: refused",
		"Failed to make webhook authorizer request: refused",
	} {
		summarizes(t, line)
	}
}

func summarizes(t *testing.T, line string) {
	synctest.Test(t, func(t *testing.T) {
		lines := make(lineWriter, 16)
		logger := admission.SummarizeWebhooks(slog.New(slog.NewTextHandler(lines, nil)))
		for range 70 {
			logger.Warn(line)
			logger.Error("Unhandled Error", "err", &webhook.ErrCallingWebhook{Reason: errors.New("refused")})
			time.Sleep(time.Second - time.Millisecond)
		}
		time.Sleep(time.Hour)
		logger.Warn("something else")
		var got []string
		for len(lines) > 0 {
			got = append(got, regexp.MustCompile(`is failing|count=\d+|something else`).FindString(<-lines))
		}
		if want := []string{"is failing", "count=30", "count=30", "count=9", "something else"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	})
}

type lineWriter chan string

func (w lineWriter) Write(line []byte) (int, error) {
	w <- string(bytes.TrimSpace(line))
	return len(line), nil
}
