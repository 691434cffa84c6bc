package flags

import (
	"context"
	"errors"

	"github.com/keelson/keelson/internal/kube/guard/flowcontrol"
	"github.com/keelson/keelson/internal/kube/server"
)

func flowControl(t *topic) configure {
	levels := t.Bool("enable-priority-and-fairness", true, "share the two limits' sum among priority levels, and queue what doesn't fit")
	reads := t.Uint32("max-requests-inflight", 400, "reads to work on at once")
	writes := t.Uint32("max-mutating-requests-inflight", 200, "writes to work on at once")
	t.check("max-requests-inflight", func() error {
		if *levels && *reads == 0 && *writes == 0 {
			return errors.New("the priority levels need seats to share: for no limit, add --enable-priority-and-fairness=false")
		}
		return nil
	})

	return func(_ context.Context, cfg *server.Config) error {
		cfg.FlowControl = flowcontrol.Config{Reads: int(*reads), Writes: int(*writes), NoLevels: !*levels}
		return nil
	}
}
