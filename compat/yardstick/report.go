//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

type metric struct {
	name  string
	value float64
	unit  string
}

type report []metric

func (r *report) add(name string, value float64, unit string) {
	*r = append(*r, metric{name, value, unit})
}

func (r *report) addCount(name string, n int) { r.add(name, float64(n), "count") }

func (r *report) addMillis(name string, d time.Duration) { r.add(name, d.Seconds()*1e3, "ms") }

func (r *report) addBytes(name string, n int64) { r.add(name, float64(n)/(1<<20), "MiB") }

func (r *report) addBool(name string, b bool) {
	value := 0.0
	if b {
		value = 1
	}
	r.add(name, value, "bool")
}

func (r *report) addLatency(name string, samples []time.Duration) {
	r.addMillis(name+".p50_ms", quantile(samples, 0.50))
	r.addMillis(name+".p99_ms", quantile(samples, 0.99))
}

// over divides each figure by its namesake in base, where that makes sense.
func (r report) over(base report) (ratios report) {
	for _, m := range r {
		i := slices.IndexFunc(base, func(b metric) bool { return b.name == m.name })
		if i >= 0 && base[i].value != 0 && m.unit != "bool" && !strings.HasPrefix(m.name, "run.") {
			ratios.add(m.name, m.value/base[i].value, "x")
		}
	}
	return ratios
}

func (r report) print(prefix string) {
	for _, m := range r {
		decimals := 3
		if m.value >= 1000 || m.value == math.Trunc(m.value) {
			decimals = 0
		}
		fmt.Println(prefix+m.name, strconv.FormatFloat(m.value, 'f', decimals, 64), m.unit)
	}
}

// quantile returns the nearest-rank quantile. It sorts samples.
func quantile(samples []time.Duration, q float64) time.Duration {
	if len(samples) == 0 {
		return 0
	}
	slices.Sort(samples)
	return samples[max(0, int(math.Ceil(q*float64(len(samples))))-1)]
}
