package level

import (
	"flag"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/util/feature"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

var rewrite = flag.Bool("rewrite", false, "write newer.tsv anew")

// withdrawn are alpha fields that a level knows and drops, and that the linked types no longer have.
var withdrawn = []string{"PodSpec.workloadRef", "Device.nodeAllocatableResourceMappings", "NodeAllocatableResourceClaimStatus.resources"}

// A comparison compares the linked types with the level's definitions.
type comparison struct {
	t       *testing.T
	level   Level
	lacking map[string][]string
	entered map[reflect.Type]bool
	cyclic  []reflect.Type
}

func (s *comparison) visit(t reflect.Type) {
	t = elementType(t)
	if t.Kind() != reflect.Struct {
		return
	}
	if inside, seen := s.entered[t]; seen {
		if inside {
			s.cyclic = append(s.cyclic, t)
		}
		return
	}
	s.entered[t] = true
	defer func() { s.entered[t] = false }()
	definitions, err := s.level.definitions(Name(t))
	if err != nil {
		s.t.Fatal(err)
	}
	unmatched := maps.Clone(definitions[Name(t)].Properties)
	if len(unmatched) == 0 { // A type with an encoding of its own, such as a time.
		return
	}
	var match func(reflect.Type)
	match = func(holder reflect.Type) {
		for f := range holder.Fields() {
			name, encoded := jsonName(f)
			_, known := unmatched[name]
			switch {
			case !encoded:
			case name == "":
				match(elementType(f.Type))
			case known:
				delete(unmatched, name)
				s.visit(f.Type)
			case !slices.Contains(s.lacking[Name(holder)], name):
				s.lacking[Name(holder)] = append(s.lacking[Name(holder)], name)
			}
		}
	}
	match(t)
	for name := range unmatched {
		if !slices.Contains(withdrawn, t.Name()+"."+name) {
			s.t.Errorf("%s has %s.%s, which the linked type can't hold", s.level, Name(t), name)
		}
	}
}

func TestNewerFields(t *testing.T) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientscheme.AddToScheme, apiextensionsv1.AddToScheme, apiregistrationv1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	var lines []string
	var cyclic []reflect.Type
	for _, l := range All() {
		s := comparison{t: t, level: l, lacking: map[string][]string{}, entered: map[reflect.Type]bool{}}
		for _, goType := range scheme.AllKnownTypes() {
			_, isObject := goType.FieldByName("ObjectMeta")
			if _, has := l.lookUp(definitions, Name(goType)); isObject && has {
				s.visit(goType)
			}
		}
		for name, fields := range s.lacking {
			lines = append(lines, name+"\t"+l.String()+"\t"+strings.Join(fields, " ")+"\n")
		}
		cyclic = append(cyclic, s.cyclic...)
	}
	slices.Sort(lines)
	want := strings.Join(lines, "")
	if *rewrite {
		if err := os.WriteFile("newer.tsv", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if newer != want {
		t.Errorf("newer.tsv is stale: run go generate. It should hold:\n%s", want)
	}
	for _, cyclic := range cyclic {
		if planPruning(cyclic, map[reflect.Type]bool{}) != nil {
			t.Errorf("%s holds itself and newer fields, which Prune finds only at the top", cyclic)
		}
	}
}

func TestPrune(t *testing.T) {
	deployment := func(signer *corev1.PodCertificateProjection) *appsv1.Deployment {
		d := &appsv1.Deployment{}
		projected := &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{PodCertificate: signer}}}
		d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "a"}, {Name: "b", VolumeSource: corev1.VolumeSource{Projected: projected}}}
		return d
	}
	got := deployment(&corev1.PodCertificateProjection{SignerName: "s", UserAnnotations: map[string]string{"a": "b"}})
	unknown, err := Prune(got)
	if want := []string{"spec.template.spec.volumes[1].projected.sources[0].podCertificate.userAnnotations"}; err != nil || !slices.Equal(unknown, want) {
		t.Errorf("Prune = %q, %v; want %q", unknown, err, want)
	}
	if want := deployment(&corev1.PodCertificateProjection{SignerName: "s"}); !reflect.DeepEqual(got, want) {
		t.Errorf("Prune left %v", got)
	}
	if allocations := testing.AllocsPerRun(10, func() { _, _ = Prune(got) }); allocations > 0 {
		t.Errorf("pruning an object within the level allocates %v times", allocations)
	}
}

func TestLookUpFindsEveryLineAndNothingElse(t *testing.T) {
	for line := range strings.Lines(definitions) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for _, l := range All() {
			if got, _ := l.lookUp(definitions, cells[0]); (got == cells[2]) != l.among(cells[1]) {
				t.Errorf("the wrong %s is found at %s", cells[0], l)
			}
		}
	}
	for _, name := range []string{"", "a", "zzz", "io.k8s.api.core.v1.Po"} {
		if Has(name) {
			t.Errorf("%q is found", name)
		}
	}
}

func TestApply(t *testing.T) {
	if err := Apply(Choice{Level: 34}); err != nil {
		t.Fatal(err)
	}
	if got := environment.DefaultCompatibilityVersion().String(); got != "1.33" {
		t.Errorf("CEL's compatibility version is %s", got)
	}
	if feature.DefaultFeatureGate.Enabled(features.ConstrainedImpersonation) {
		t.Error("a gate of a later level is on")
	}
}
