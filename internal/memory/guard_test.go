package memory

import "testing"

func TestPressureRisesAtOnceAndEasesLower(t *testing.T) {
	const limit = 1 << 30
	var s State
	for _, step := range []struct {
		percent int64
		want    Pressure
	}{{10, Ample}, {79, Ample}, {80, Short}, {78, Short}, {89, Short}, {90, Critical}, {88, Critical}, {86, Short}, {76, Ample}, {200, Critical}, {0, Ample}} {
		if s = s.next(limit, target(limit)*step.percent/100); s.Pressure != step.want {
			t.Errorf("at %d%% the pressure is %d, want %d", step.percent, s.Pressure, step.want)
		}
	}
	if s = s.next(0, limit); s.Pressure != Ample || !s.Fits(limit) {
		t.Errorf("with no limit the state is %+v", s)
	}
}

func TestTargetLeavesAMargin(t *testing.T) {
	for limit := int64(8 << 20); limit < 1<<40; limit *= 2 {
		if got := target(limit); got < limit/2 || got > limit-limit/10 {
			t.Errorf("the target under %d is %d", limit, got)
		}
	}
}
