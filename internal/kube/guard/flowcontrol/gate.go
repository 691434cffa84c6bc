// Package flowcontrol shares a server's capacity among its clients, as FlowSchemas and PriorityLevelConfigurations say.
//   - Each level has seats of its own, so a flood at one delays no request at another.
//   - A level that stays full borrows the seats that others leave idle. The lenders can still use all of theirs.
//   - Within a level, the flows that wait take turns.
//   - A request enters with one seat. A large list or a watch's initial events take more, by their cost.
//   - Every queue is bounded, in length and in time. What doesn't fit is told 429.
//   - A schema or a level is in force when its write returns. Nothing runs while the server is idle.
package flowcontrol

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/listers"
	"github.com/keelson/keelson/internal/trace"
)

var (
	flowSchemas    = flowcontrolv1.SchemeGroupVersion.WithResource("flowschemas")
	priorityLevels = flowcontrolv1.SchemeGroupVersion.WithResource("prioritylevelconfigurations")

	errBusy = apierrors.NewTooManyRequests("Too many requests, please try again later.", 1)

	schemaHeader = http.CanonicalHeaderKey(flowcontrolv1.ResponseHeaderMatchedFlowSchemaUID)
	levelHeader  = http.CanonicalHeaderKey(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID)
)

// Config says how many requests a server works on at once. With no seats at all, there is no limit.
type Config struct {
	// Reads and Writes are seats. The levels share their sum.
	Reads, Writes int
	// NoLevels gives reads and writes each their own seats instead, or no limit for 0, and queues nothing.
	NoLevels bool
}

// A Gate lets requests in.
type Gate struct {
	cfg           Config
	maxWait       time.Duration
	reads, writes *level

	schemas *listers.Lister[*flowcontrolv1.FlowSchema]
	levels  *listers.Lister[*flowcontrolv1.PriorityLevelConfiguration]

	planning sync.Mutex
	plan     atomic.Pointer[plan]

	lending lending
	metrics *metrics
}

// A plan is the schemas and levels of one moment.
type plan struct {
	version uint64
	routes  []route // In the order in which they are tried.
	// levels outlive a plan, since they count the requests under way.
	levels map[string]*level
}

type route struct {
	*flowcontrolv1.FlowSchema
	level *level // Nil if exempt.
	meter func() *meter
	// These are header values, which every answer shares.
	schemaUID, levelUID []string
}

// NewGate returns a gate at which no request waits longer than maxWait.
func NewGate(api kind.API, cfg Config, maxWait time.Duration) *Gate {
	g := &Gate{
		cfg: cfg, maxWait: maxWait,
		schemas: listers.Objects[*flowcontrolv1.FlowSchema](api, flowSchemas),
		levels:  listers.Objects[*flowcontrolv1.PriorityLevelConfiguration](api, priorityLevels),
	}
	g.lending.levels, g.lending.overworked = g.currentLevels, overworked
	g.metrics = newMetrics(g.currentLevels)
	if cfg.Reads > 0 {
		g.reads = &level{limits: limits{seats: cfg.Reads}}
	}
	if cfg.Writes > 0 {
		g.writes = &level{limits: limits{seats: cfg.Writes}}
	}
	return g
}

// Enter waits for a seat, puts it in the Seat that ctx carries, and tells the client in the header how its request was classified.
func (g *Gate) Enter(ctx context.Context, who user.Info, info *request.RequestInfo, header http.Header) error {
	if g.cfg.NoLevels {
		return g.enterByVerb(ctx, who, info)
	}
	p, err := g.currentPlan()
	if err != nil {
		return err
	}
	for i := range p.routes {
		if r := &p.routes[i]; matches(r.Spec.Rules, who, info) {
			header[schemaHeader], header[levelHeader] = r.schemaUID, r.levelUID
			return g.enterLevel(ctx, r, flowOf(r.FlowSchema, who, info))
		}
	}
	return g.enterByVerb(ctx, who, info) // The catch-all schema has been deleted, or isn't served.
}

func (g *Gate) enterLevel(ctx context.Context, r *route, f flow) error {
	meter := r.meter()
	var waited time.Duration
	if r.level != nil && !r.level.tryEnter() {
		g.lending.begin()
		began := time.Now()
		meter.waiting.Inc()
		why := r.level.enter(ctx, f, g.maxWait)
		meter.waiting.Dec()
		trace.EndStep(ctx, trace.Queueing)
		if waited = time.Since(began); why != notRefused {
			meter.refuse(why, waited)
			return errBusy
		}
	}
	meter.dispatch(waited)
	SeatOf(ctx).hold(r.level, meter)
	return nil
}

func (g *Gate) enterByVerb(ctx context.Context, who user.Info, info *request.RequestInfo) error {
	l := g.writes
	if info.Verb == "get" || info.Verb == "list" || info.Verb == "watch" {
		l = g.reads
	}
	switch {
	case l == nil || slices.Contains(who.GetGroups(), user.SystemPrivilegedGroup):
		return nil
	case !l.tryEnter():
		return errBusy
	}
	SeatOf(ctx).hold(l, nil)
	return nil
}

// currentLevels is empty until the first request.
func (g *Gate) currentLevels() map[string]*level { return cmp.Or(g.plan.Load(), &plan{}).levels }

func (g *Gate) currentPlan() (*plan, error) {
	schemas, err := g.schemas.Version()
	if err != nil {
		return nil, err
	}
	levels, err := g.levels.Version()
	if err != nil {
		return nil, err
	}
	version := schemas + levels // Both only grow.
	if p := g.plan.Load(); p != nil && p.version >= version {
		return p, nil
	}
	g.planning.Lock()
	defer g.planning.Unlock()
	last := cmp.Or(g.plan.Load(), &plan{})
	if last.levels != nil && last.version >= version {
		return last, nil
	}
	p := &plan{version: version, levels: map[string]*level{}}
	if err := g.fill(p, last); err != nil {
		return nil, err
	}
	g.plan.Store(p)
	return p, nil
}

func (g *Gate) fill(p, last *plan) error {
	schemas, err := g.schemas.List("")
	if err != nil {
		return err
	}
	levels, err := g.levels.List("")
	if err != nil {
		return err
	}
	var allShares int
	for _, l := range levels {
		allShares += sharesOf(&l.Spec)
	}
	uids := map[string][]string{}
	for _, l := range levels {
		uids[l.Name] = []string{string(l.UID)}
		if seats := g.cfg.Reads + g.cfg.Writes; l.Spec.Limited != nil && seats > 0 {
			p.levels[l.Name] = cmp.Or(last.levels[l.Name], &level{})
			p.levels[l.Name].setLimits(limitsOf(&l.Spec, seats, allShares))
		}
	}
	for _, s := range schemas {
		if name := s.Spec.PriorityLevelConfiguration.Name; uids[name] != nil {
			meter := sync.OnceValue(func() *meter { return g.metrics.meterOf(s.Name, name) })
			p.routes = append(p.routes, route{s, p.levels[name], meter, []string{string(s.UID)}, uids[name]})
		}
	}
	// They are in the order of their names already.
	slices.SortStableFunc(p.routes, func(a, b route) int { return cmp.Compare(a.Spec.MatchingPrecedence, b.Spec.MatchingPrecedence) })
	return nil
}

func sharesOf(spec *flowcontrolv1.PriorityLevelConfigurationSpec) int {
	switch {
	case spec.Limited != nil && spec.Limited.NominalConcurrencyShares != nil:
		return int(*spec.Limited.NominalConcurrencyShares)
	case spec.Exempt != nil && spec.Exempt.NominalConcurrencyShares != nil:
		return int(*spec.Exempt.NominalConcurrencyShares)
	}
	return 0
}

func limitsOf(spec *flowcontrolv1.PriorityLevelConfigurationSpec, allSeats, allShares int) limits {
	l := limits{seats: max(1, (allSeats*sharesOf(spec)+allShares-1)/max(1, allShares)), borrowable: allSeats}
	part := func(percent int32) int { return (l.seats*int(percent) + 50) / 100 }
	if percent := spec.Limited.LendablePercent; percent != nil {
		l.lendable = part(*percent)
	}
	if percent := spec.Limited.BorrowingLimitPercent; percent != nil {
		l.borrowable = part(*percent)
	}
	// A flow has a queue to itself, as long as all those of its hand together.
	if q := spec.Limited.LimitResponse.Queuing; q != nil {
		l.waitingInFlow, l.waiting = int(q.HandSize)*int(q.QueueLengthLimit), int(q.Queues)*int(q.QueueLengthLimit)
	}
	return l
}
