package differ

import (
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/keelson/keelson/compat/harness"
)

var (
	full     = flag.Bool("full", false, "send every mutation, and the platform's objects too")
	only     = flag.String("samples", "", "regular expression for the samples to send, such as ^Service/")
	open     = flag.Bool("open", false, "with -full, leave out the requests on which the servers agreed when they were last sent")
	combined = flag.Int("combinations", 0, "with -full, how many random combinations of changes to add to each write of a sample")
	wordings = flag.Bool("messages", false, "also fail where only the wording of an error differs")
)

// quickShare is how many mutations there are for each one that the quick run sends.
const quickShare = 25

func TestKindsAnswerAsOnTheReference(t *testing.T) { harness.AtLiveLevels(t, compareKinds) }

func compareKinds(t *testing.T) {
	keelson := connect(t, harness.StartKeelson(t))
	reference := sync.OnceValue(func() *server { return connect(t, harness.StartReference(t)) })
	samples := ownSamples(".")
	if *full {
		samples = append(samples, platformSamples(t)...)
	}
	p := newPlanner(keelson)
	plans := p.chosen(samples)
	if unset := p.unsetFields(); len(unset) > 0 {
		t.Errorf("no sample sets these fields:\n%s", strings.Join(unset, "\n"))
	}
	run(t, plans, keelson, reference)
}

func TestDualStackServicesAnswerAsOnTheReference(t *testing.T) {
	if !*full {
		t.Skip("starts two more servers: give -full")
	}
	harness.AtLiveLevels(t, compareDualStackServices)
}

func compareDualStackServices(t *testing.T) {
	const ranges = "--service-cluster-ip-range=10.96.0.0/12,fd00::/112"
	keelson := connect(t, harness.StartAPIServer(t, []string{harness.Keelson(t), "apiserver"}, harness.StartEtcd(t, "--unsafe-no-fsync").URL, ranges))
	reference := sync.OnceValue(func() *server { return connect(t, harness.StartReference(t, ranges)) })
	run(t, newPlanner(keelson).chosen(ownSamples("dualstack")), keelson, reference)
}

// chosen plans what the flags ask for.
func (p *planner) chosen(samples []*sample) (plans []*plan) {
	wanted, seen := regexp.MustCompile(*only), map[string]bool{}
	for _, s := range samples {
		pl := p.plan(s)
		pl.probes = slices.DeleteFunc(pl.probes, func(p probe) bool {
			return !*full && (p.mutation || p.step == "select") && crc32.ChecksumIEEE([]byte(p.name))%quickShare != 0
		})
		if wanted.MatchString(s.name) && !seen[s.id] {
			plans, seen[s.id] = append(plans, pl), true
		}
	}
	return plans
}

// each follows the plans side by side.
func each(plans []*plan, follow func(*plan)) {
	queue := make(chan *plan, len(plans))
	var last []*plan
	for _, pl := range plans {
		if pl.Kind == "ServiceCIDR" { // While one is stored, the samples of Services could get addresses from it.
			last = append(last, pl)
		} else {
			queue <- pl
		}
	}
	close(queue)
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for pl := range queue {
				follow(pl)
			}
		})
	}
	workers.Wait()
	for _, pl := range last {
		follow(pl)
	}
}

func run(t *testing.T, plans []*plan, keelson *server, reference func() *server) {
	results := newTally(t)
	each(plans, func(pl *plan) { results.follow(pl, keelson, reference) })
	t.Logf("%d samples, %d mutations", len(plans), results.mutations)
	for _, a := range aspects {
		t.Logf("%s: %d of %d equal", a, results.equal[a], results.compared[a])
	}
}

// unsetFields lists the fields that no sample sets, of the types that one does have.
func (p *planner) unsetFields() []string {
	used, unset := map[string]bool{}, map[string]bool{}
	for field := range p.set {
		used[strings.Split(field, " ")[0]] = true
	}
	for _, group := range p.groups {
		for name, s := range group.definitions {
			for field := range s.Properties {
				ofEveryKind := s.is("ObjectMeta") || s.Kinds != nil && (field == "apiVersion" || field == "kind")
				if used[name] && !p.set[name+" "+field] && !ofEveryKind && !needsNoSample.MatchString(name+" "+field) {
					unset[name+" "+field] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(unset))
}

type tally struct {
	t *testing.T
	sync.Mutex
	mutations       int
	compared, equal map[aspect]int
	reported        map[string]bool
}

func newTally(t *testing.T) *tally {
	return &tally{t: t, compared: map[aspect]int{}, equal: map[aspect]int{}, reported: map[string]bool{}}
}

func (r *tally) requireValid(pl *plan, p probe, want answer) {
	if p.writes() && want.Code >= 300 && pl.own() {
		r.t.Errorf("%s isn't valid: %s: %.900s", pl.name, p.name, want.Body)
	}
}

func (r *tally) follow(pl *plan, keelson *server, reference func() *server) {
	agreed := load[bool](cacheFile(pl, "-agreed"))
	if *open {
		if !slices.ContainsFunc(pl.probes, func(p probe) bool { return !agreed[p.name] }) {
			return
		}
		pl.probes = slices.DeleteFunc(pl.probes, func(p probe) bool { return agreed[p.name] && !p.writes() })
	}
	want, s := recorded(pl, reference), keelson.open(pl)
	for _, p := range pl.probes {
		r.requireValid(pl, p, want[p.name])
		agreed[p.name] = r.add(pl, p, compare(pl, p, want[p.name], s.ask(p)))
	}
	save(cacheFile(pl, "-agreed"), agreed)
}

// particulars are left out in deciding whether a difference has been reported.
var particulars = regexp.MustCompile(`"[^"]*"|\d+|a{60,}`)

var longRun = regexp.MustCompile(`a{60,}`)

func (r *tally) add(pl *plan, p probe, found map[aspect][]string) (agreed bool) {
	agreed = true
	r.Lock()
	defer r.Unlock()
	if len(p.change) > 0 {
		r.mutations++
	}
	for a, lines := range found {
		r.compared[a]++
		if len(lines) == 0 {
			r.equal[a]++
			continue
		}
		agreed = false
		request := fmt.Sprint(pl.name, " ", p.name)
		shown := lines[:min(len(lines), 8)]
		for i, line := range shown {
			shown[i] = fmt.Sprintf("%.260s", longRun.ReplaceAllString(line, "a…"))
		}
		report := strings.Join(shown, "\n")
		sort := particulars.ReplaceAllString(report, "")
		if a != messages && a != causes {
			sort += pl.Kind
		}
		if (a != messages || *wordings) && !r.reported[sort] && !listed(a, request+"\n"+report) {
			r.reported[sort] = true
			r.t.Errorf("%s: %.300s\n%s", a, longRun.ReplaceAllString(request, "a…"), report)
		}
	}
	return agreed
}
