package webhookhealth

import (
	"bytes"
	"log/slog"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestFailuresAreSummarized(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&lines, nil))
		r := record{logger: func() *slog.Logger { return logger }, recent: map[string]*failure{}}
		for range 70 {
			r.note("a.example.com", Open, "refused")
			time.Sleep(time.Second - time.Millisecond)
		}
		time.Sleep(time.Hour)
		r.mu.Lock()
		defer r.mu.Unlock()
		got := regexp.MustCompile(`is failing|count=\d+`).FindAllString(lines.String(), -1)
		if want := []string{"is failing", "count=30", "count=30", "count=9"}; !slices.Equal(got, want) || len(r.recent) > 0 {
			t.Errorf("got %q and %d still failing, want %q and none", got, len(r.recent), want)
		}
	})
}
