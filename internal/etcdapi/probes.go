package etcdapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// check is one line of /livez or /readyz. The names are etcd's, since probes exclude checks by name.
type check struct {
	name string
	run  func(context.Context) error
}

func (s *Server) addProbes(mux *http.ServeMux) {
	running := check{"serializable_read", s.checkRunning}
	for path, checks := range map[string][]check{
		"/livez":  {running},
		"/readyz": {{"data_corruption", s.checkIntact}, running, {"linearizable_read", s.checkQuorum}, {"non_learner", s.checkVoter}},
	} {
		mux.Handle("GET "+path, probe(checks))
		for _, c := range checks {
			mux.Handle("GET "+path+"/"+c.name, probe([]check{c}))
		}
	}
	mux.HandleFunc("GET /health", s.serveHealth)
}

func probe(checks []check) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var report strings.Builder
		query, failed := r.URL.Query(), false
		for _, c := range checks {
			if slices.Contains(query["exclude"], c.name) {
				continue
			}
			if err := c.run(r.Context()); err != nil {
				failed = true
				fmt.Fprintf(&report, "[-]%s failed: %s\n", c.name, rpctypes.ErrorDesc(err))
			} else {
				fmt.Fprintf(&report, "[+]%s ok\n", c.name)
			}
		}
		if failed {
			http.Error(w, report.String(), http.StatusServiceUnavailable)
			return
		}
		if !query.Has("verbose") {
			report.Reset()
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, report.String()+"ok\n")
	}
}

// checkRunning takes the locks that a read takes, so that a member that is stuck doesn't answer.
func (s *Server) checkRunning(context.Context) error {
	s.member.Status()
	select {
	case <-s.member.Done():
		return rpctypes.ErrGRPCStopped
	default:
		return nil
	}
}

func (s *Server) checkQuorum(ctx context.Context) error {
	if err := s.member.DiskTrouble(); err != nil { // Reads go on without the disk, so they wouldn't show it.
		return err
	}
	if err := s.member.Linearize(ctx); err != nil {
		return err
	}
	return s.awaitStart(ctx)
}

// awaitStart gives a member that is starting a moment, which spares its supervisor another round of polling.
func (s *Server) awaitStart(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.opts.ElectionTimeout)
	defer cancel()
	if s.awaitOpen(ctx) != nil {
		return errors.New("the member is starting")
	}
	return nil
}

func (s *Server) checkIntact(context.Context) error {
	for _, alarm := range s.member.Status().Alarms {
		if alarm.Alarm == pb.AlarmType_CORRUPT {
			return errors.New("alarm activated: CORRUPT")
		}
	}
	return nil
}

func (s *Server) checkVoter(context.Context) error {
	if s.member.IsLearner() {
		return errors.New("not supported for learner")
	}
	return nil
}

func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	reason := s.illness(r.Context(), query["exclude"], query.Get("serializable") == "true")
	w.Header().Set("Content-Type", "application/json")
	if reason == "" {
		s.opts.Metrics.healthy.Inc()
	} else {
		s.opts.Metrics.unhealthy.Inc()
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	body, _ := json.Marshal(map[string]string{"health": fmt.Sprint(reason == ""), "reason": reason}) // Strings always encode.
	_, _ = w.Write(body)
}

// illness is empty for a member that is healthy.
func (s *Server) illness(ctx context.Context, excusedAlarms []string, serializable bool) string {
	err := s.awaitStart(ctx)
	own := s.member.Status()
	for _, alarm := range own.Alarms {
		if !slices.Contains(excusedAlarms, alarm.Alarm.String()) {
			return "ALARM " + alarm.Alarm.String()
		}
	}
	switch {
	case serializable:
		err = s.checkRunning(ctx)
	case own.Leader == 0:
		return "RAFT NO LEADER"
	case err == nil:
		err = s.member.Linearize(ctx)
	}
	if err != nil {
		return "RANGE ERROR:" + rpctypes.ErrorDesc(err)
	}
	return ""
}
