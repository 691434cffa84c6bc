//go:build linux

package main

import (
	"testing"

	"github.com/anishathalye/porcupine"
)

var (
	a, b   = register{"a", 2}, register{"b", 3}
	evA    = event{"k", a}
	evB    = event{"k", b}
	writeA = entry{verb: verbPut, key: "k", value: "a", acked: true, wrote: true, after: a, sent: 0, done: 1}
	writeB = entry{verb: verbPut, key: "k", value: "b", acked: true, wrote: true, after: b, sent: 2, done: 3}
)

func TestLinearizable(t *testing.T) {
	read := func(got register) entry { return entry{key: "k", acked: true, after: got, sent: 4, done: 5} }
	unanswered := entry{verb: verbPut, key: "k", value: "b", sent: 2, done: 3}
	badSwap := writeB
	badSwap.verb, badSwap.expect = verbSwap, 1
	for name, c := range map[string]struct {
		entries []entry
		log     []event
		want    porcupine.CheckResult
	}{
		"fresh read":            {[]entry{writeA, writeB, read(b)}, []event{evA, evB}, porcupine.Ok},
		"stale read":            {[]entry{writeA, writeB, read(a)}, []event{evA, evB}, porcupine.Illegal},
		"write lands late":      {[]entry{writeA, unanswered, read(a)}, []event{evA, evB}, porcupine.Ok},
		"read of a lost write":  {[]entry{writeA, unanswered, read(b)}, []event{evA}, porcupine.Illegal},
		"swap should have lost": {[]entry{writeA, badSwap}, []event{evA, evB}, porcupine.Illegal},
	} {
		if got := (&history{entries: c.entries}).linearizable(c.log); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestLost(t *testing.T) {
	h := &history{entries: []entry{writeA, writeB}}
	if got := h.lost([][]event{{evA, evB}, {evA}}); got != 1 {
		t.Errorf("got %d lost writes, want 1", got)
	}
}

func TestAuditWatch(t *testing.T) {
	for name, c := range map[string]struct {
		seen []event
		want [3]int // gaps, duplicates, wrong
	}{
		"exact":     {[]event{evA, evB}, [3]int{0, 0, 0}},
		"skipped":   {[]event{evB}, [3]int{1, 0, 0}},
		"cut short": {[]event{evA}, [3]int{1, 0, 0}},
		"repeated":  {[]event{evA, evA, evB}, [3]int{0, 1, 0}},
		"altered":   {[]event{evA, {"k", register{"x", 3}}}, [3]int{0, 0, 1}},
	} {
		gaps, duplicates, wrong := auditWatch(c.seen, []event{evA, evB}, 2, 3)
		if got := [3]int{gaps, duplicates, wrong}; got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
