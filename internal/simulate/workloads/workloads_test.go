package workloads

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	library "k8s.io/utils/dump"
	"sigs.k8s.io/randfill"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/must"
)

func TestDumpIsTheLibrarysAtTheNewestLevel(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.3).NumElements(0, 2).Funcs(
		func(q *resource.Quantity, c randfill.Continue) {
			*q = resource.MustParse([]string{"100m", "1.5Gi", "2"}[c.Intn(3)])
		},
		func(t *metav1.Time, _ randfill.Continue) { *t = metav1.Time{} },
	)
	for range 50 {
		var template corev1.PodTemplateSpec
		filler.Fill(&template)
		var ours strings.Builder
		dump(&ours, reflect.ValueOf(template), true, level.Newest)
		if want := library.ForHash(template); ours.String() != want {
			t.Fatalf("got  %s\nwant %s", &ours, want)
		}
	}
}

// The hashes are those that each release's own types and libraries give.
func TestTemplateHashAtEachLevel(t *testing.T) {
	template := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		Containers: []corev1.Container{{
			Name: "c", VolumeMounts: []corev1.VolumeMount{{Name: "v"}}, ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{}}},
		}},
		Volumes: []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
	}}
	want := map[level.Level]string{34: "5687b54b74", 35: "5445f656d7", 36: "564fcb8848", 37: "66cb879fdf"}
	for _, l := range level.All() {
		if got := templateHash(l, template, nil); got != want[l] {
			t.Errorf("level %v gives %s, want %s", l, got, want[l])
		}
	}
}

func TestIndexes(t *testing.T) {
	for text, want := range map[string]string{"": "", "3,1,2": "1-3", "0,1,5": "0,1,5", "7-2000000000,x,4-5,6": "4-9", "12": ""} {
		if got := parseIndexes(text, 10).String(); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
	if n := parseIndexes("0-3,6-8", 10).overlap(parseIndexes("2-6,8,9", 10)); n != 4 {
		t.Errorf("%d overlap, want 4", n)
	}
}

func TestLastDue(t *testing.T) {
	at := func(text string) time.Time { return must.Get(time.Parse(time.DateTime, text)) }
	now := at("2027-03-10 12:30:30")
	for _, c := range []struct{ schedule, since, want string }{
		{"* * * * *", "1990-01-01 00:00:00", "2027-03-10 12:30:00"},
		{"* * * * *", "2027-03-10 12:30:00", "0001-01-01 00:00:00"},
		{"* * 29 2 *", "2020-01-01 00:00:00", "2024-02-29 23:59:00"},
		{"0 0 30 2 *", "1990-01-01 00:00:00", "0001-01-01 00:00:00"},
		{"@every 1h", "2027-03-10 09:10:00", "2027-03-10 12:10:00"},
	} {
		if got := lastDue(must.Get(cron.ParseStandard(c.schedule)), at(c.since), now); !got.Equal(at(c.want)) {
			t.Errorf("%q since %s gives %v, want %s", c.schedule, c.since, got, c.want)
		}
	}
}
