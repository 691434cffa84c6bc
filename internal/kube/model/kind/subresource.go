package kind

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Subresource is a route below an object. It is a View, a Scale, an Action or a Connection.
type Subresource struct {
	Name  string
	Verbs []string
	// Body is what clients send and receive, if that isn't the object itself.
	// For a connection it holds only the names of the options, for discovery.
	Body *Kind
	// NoTable marks the few status subresources that kube-apiserver doesn't show as a table.
	NoTable bool

	Rules   *Rules[Object]
	Scale   *Scaling[Object]
	Connect *Connection
}

// View is a subresource that reads and writes the whole object under rules of its own, as status does.
func View[T Object](name string, rules Rules[T]) Subresource {
	return Subresource{Name: name, Verbs: []string{"get", "patch", "update"}, Rules: new(rules.erase())}
}

// WithoutTable returns s with NoTable set.
func WithoutTable(s Subresource) Subresource {
	s.NoTable = true
	return s
}

// Scaling says where a kind keeps its replicas.
type Scaling[T Object] struct {
	// ReplicasPath is the dotted path that Set writes, such as "spec.replicas".
	ReplicasPath string
	Get          func(obj T) (autoscalingv1.ScaleSpec, autoscalingv1.ScaleStatus, error)
	Set          func(obj T, replicas int32) error
	// Unset reports whether the object lacks the replicas field, as only a custom one can. Its Scale can then be written but not read.
	Unset func(obj T) bool
}

// ScaleBody is what a scale subresource sends and receives.
var ScaleBody = Define(Spec[*autoscalingv1.Scale]{GroupVersion: autoscalingv1.SchemeGroupVersion, Table: Columns(
	Text("Name", (*autoscalingv1.Scale).GetName).About(metav1.ObjectMeta{}.SwaggerDoc()["name"]),
	Int("Desired", func(s *autoscalingv1.Scale) int32 { return s.Spec.Replicas }).About(autoscalingv1.ScaleSpec{}.SwaggerDoc()["replicas"]),
	Int("Available", func(s *autoscalingv1.Scale) int32 { return s.Status.Replicas }).About(autoscalingv1.ScaleStatus{}.SwaggerDoc()["replicas"]),
	Age[*autoscalingv1.Scale](),
)})

// Scale is the scale subresource. A write through it also passes the kind's own Rules.
func Scale[T Object](s Scaling[T]) Subresource {
	return Subresource{Name: "scale", Verbs: []string{"get", "patch", "update"}, Body: ScaleBody, Scale: &Scaling[Object]{
		ReplicasPath: s.ReplicasPath,
		Get:          func(obj Object) (autoscalingv1.ScaleSpec, autoscalingv1.ScaleStatus, error) { return s.Get(obj.(T)) },
		Set:          func(obj Object, replicas int32) error { return s.Set(obj.(T), replicas) },
		Unset:        func(obj Object) bool { return s.Unset != nil && s.Unset(obj.(T)) },
	}}
}

// Action is a subresource that takes a POST of another kind, as eviction does.
// The body passes admission and its own Rules, then goes to its Answer.
func Action[B Object](name string, body Spec[B]) Subresource {
	return Subresource{Name: name, Verbs: []string{"create"}, Body: Define(body)}
}
