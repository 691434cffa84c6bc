package trace

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestSlowRequestsAreLoggedAndStormsSummarised(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := NewSlowLog(slog.New(slog.NewTextHandler(&out, nil)), 0)
		request := func(sync time.Duration) {
			ctx := Begin(t.Context())
			SetUser(ctx, "a\nb")
			end := Call(ctx, Admission, "w.example.com")
			time.Sleep(20 * time.Millisecond)
			end()
			time.Sleep(sync + 5*time.Millisecond)
			EndStep(ctx, Raft, Step{Sync, sync})
			log.End(ctx, func() Request { return Request{Verb: "create", Object: "/pods", Result: "201", Client: "c"} })
		}
		request(400 * time.Millisecond)
		for i := range linesPerWindow + 3 {
			request(time.Second + time.Duration(i)*time.Millisecond)
		}
		time.Sleep(stormWindow)
		slowest := log.Slowest()
		synctest.Wait()

		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		first := `msg="slow request" took=1.025s cause="disk sync" verb=create object=/pods result=201 user="a\nb" client=c ` +
			`ms.webhook_w.example.com=20 ms.disk_sync=1000 ms.waiting_for_Raft=5`
		last := `msg="more slow requests" count=3 within=30s slowest=1.037s cause="disk sync"`
		if len(lines) != linesPerWindow+1 || !strings.HasSuffix(lines[0], first) || !strings.HasSuffix(lines[linesPerWindow], last) {
			t.Errorf("logged:\n%s", out.String())
		}
		if len(slowest) != keptRequests || slowest[0].Took != 1037*time.Millisecond {
			t.Errorf("remembered %+v", slowest)
		}
		if time.Sleep(keptFor); len(log.Slowest()) > 0 {
			t.Error("old requests are still remembered")
		}
	})
}

func TestWebhooksSideBySideEachGetTheirWholeTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := Begin(t.Context())
		time.Sleep(time.Millisecond)
		quick, slow := Call(ctx, Admission, "quick"), Call(ctx, Admission, "slow")
		time.Sleep(400 * time.Millisecond)
		quick()
		time.Sleep(300 * time.Millisecond)
		slow()
		if got, want := fmt.Sprint(ctx.Steps(), ctx.Waited()), "[{admission 1ms} {webhook quick 400ms} {webhook slow 700ms}] 700ms"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestStepsAreBounded(t *testing.T) {
	ctx := Begin(t.Context())
	for i := range 3 * maxSteps {
		EndStep(ctx, fmt.Sprint(i))
	}
	if steps := ctx.Steps(); len(steps) != maxSteps+1 || steps[maxSteps].Name != Other {
		t.Errorf("got %v", steps)
	}
}
