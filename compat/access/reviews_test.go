package access

import (
	"cmp"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/compat/harness"
)

type question = authorizationv1.SubjectAccessReviewSpec

func TestAuthorizationEqualsTheReference(t *testing.T) { harness.AtLiveLevels(t, compareAuthorization) }

func compareAuthorization(t *testing.T) {
	keelson, reference := harness.StartKeelson(t), harness.StartReference(t)
	t.Run("default roles", func(t *testing.T) {
		got, want := policyOf(t, keelson), policyOf(t, reference)
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(want))))) {
			if !equality.Semantic.DeepEqual(got[name], want[name]) {
				t.Errorf("%s (-reference +keelson):\n%s", name, diff.Diff(want[name], got[name]))
			}
		}
	})

	for _, plane := range []*harness.Plane{keelson, reference} {
		plane.KubectlWith(platformPolicy(t), "create", "-f", "-")
		plane.KubectlWith(nodeObjects, "create", "-f", "-")
	}
	ours, theirs := kubernetes.NewForConfigOrDie(keelson.Config), kubernetes.NewForConfigOrDie(reference.Config)
	// The reference learns of writes through informers. These objects were written last.
	for _, last := range []string{"persistentvolumes/mine", "volumeattachments/mine"} {
		harness.Eventually(t, "the node's access to "+last, func() error {
			output, err := reference.Command("kubectl", "auth", "can-i", "get", last, "-A", "--as=system:node:mine", "--as-group=system:nodes").CombinedOutput()
			if err != nil {
				return errors.New(string(output))
			}
			return nil
		})
	}
	t.Run("roles of a platform", func(t *testing.T) { compare(t, ours, theirs, roleQuestions(t, theirs, 4000)) })
	t.Run("nodes", func(t *testing.T) { compare(t, ours, theirs, nodeQuestions()) })
}

func policyOf(t *testing.T, plane *harness.Plane) map[string]map[string]any {
	policy := map[string]map[string]any{}
	for _, resource := range []string{"clusterroles", "clusterrolebindings", "roles", "rolebindings"} {
		list, err := dynamic.NewForConfigOrDie(plane.Config).Resource(rbacv1.SchemeGroupVersion.WithResource(resource)).List(t.Context(), metav1.ListOptions{})
		harness.Check(t, err)
		for _, obj := range list.Items {
			for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
				unstructured.RemoveNestedField(obj.Object, "metadata", field)
			}
			policy[resource+"/"+obj.GetNamespace()+"/"+obj.GetName()] = obj.Object
		}
	}
	return policy
}

// platformPolicy returns the data set's namespaces, roles and bindings.
func platformPolicy(t *testing.T) string {
	var documents []string
	for _, manifest := range harness.Platform(t) {
		for document := range strings.SplitSeq("\n"+manifest.YAML, "\n---") {
			if strings.Contains(document, "\napiVersion: rbac.authorization.k8s.io/v1") || strings.Contains(document, "\nkind: Namespace") {
				documents = append(documents, document)
			}
		}
	}
	return strings.Join(documents, "\n---")
}

func compare(t *testing.T, ours, theirs kubernetes.Interface, questions []question) {
	allowed, wrong := 0, 0
	for _, q := range questions {
		ask := func(client kubernetes.Interface) authorizationv1.SubjectAccessReviewStatus {
			review, err := client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{Spec: q}, metav1.CreateOptions{})
			harness.Check(t, err)
			return review.Status
		}
		got, want := ask(ours), ask(theirs)
		if want.Allowed {
			allowed++
			// Of several bindings that allow, the reference names any one.
			got.Reason, _, _ = strings.Cut(got.Reason, `"`)
			want.Reason, _, _ = strings.Cut(want.Reason, `"`)
		}
		if got != want {
			t.Errorf("%s:\n got %+v\nwant %+v", q.String(), got, want)
			if wrong++; wrong == 10 {
				t.FailNow()
			}
		}
	}
	t.Logf("%d questions, %d allowed", len(questions), allowed)
	if allowed < len(questions)/20 || allowed > len(questions)*19/20 {
		t.Error("the questions are too one-sided to show anything")
	}
}

// roleQuestions asks for what a binding grants, with a part or two swapped for another question's.
func roleQuestions(t *testing.T, client kubernetes.Interface, count int) []question {
	ctx, all, rbac := t.Context(), metav1.ListOptions{}, client.RbacV1()
	rules := map[string][]rbacv1.PolicyRule{}
	clusterRoles, err := rbac.ClusterRoles().List(ctx, all)
	harness.Check(t, err)
	for _, role := range clusterRoles.Items {
		rules["/"+role.Name] = role.Rules
	}
	roles, err := rbac.Roles("").List(ctx, all)
	harness.Check(t, err)
	for _, role := range roles.Items {
		rules[role.Namespace+"/"+role.Name] = role.Rules
	}
	bindings, err := rbac.RoleBindings("").List(ctx, all)
	harness.Check(t, err)
	clusterBindings, err := rbac.ClusterRoleBindings().List(ctx, all)
	harness.Check(t, err)
	for _, b := range clusterBindings.Items {
		bindings.Items = append(bindings.Items, rbacv1.RoleBinding{Subjects: b.Subjects, RoleRef: b.RoleRef})
	}

	random := rand.New(rand.NewPCG(1, 2))
	granted := func() question {
		for {
			b := pick(random, bindings.Items)
			if held := slices.Concat(rules[b.Namespace+"/"+b.RoleRef.Name], rules["/"+b.RoleRef.Name]); len(held) > 0 && len(b.Subjects) > 0 {
				return questionFor(random, b.Namespace, pick(random, b.Subjects), pick(random, held))
			}
		}
	}
	questions := make([]question, count)
	for i := range questions {
		q, other := granted(), granted()
		if random.IntN(4) == 0 {
			q.User, q.Groups = other.User, other.Groups
		}
		if a, b := q.ResourceAttributes, other.ResourceAttributes; a != nil && b != nil {
			parts := [][2]*string{{&a.Verb, &b.Verb}, {&a.Group, &b.Group}, {&a.Resource, &b.Resource}, {&a.Subresource, &b.Subresource}, {&a.Name, &b.Name}, {&a.Namespace, &b.Namespace}}
			for range random.IntN(3) {
				part := pick(random, parts)
				*part[0] = *part[1]
			}
		}
		questions[i] = q
	}
	return questions
}

func questionFor(random *rand.Rand, namespace string, subject rbacv1.Subject, rule rbacv1.PolicyRule) question {
	q := question{User: subject.Name, Groups: []string{"system:authenticated"}}
	switch home := cmp.Or(subject.Namespace, namespace); subject.Kind {
	case rbacv1.GroupKind:
		q.User, q.Groups = "someone", []string{subject.Name}
	case rbacv1.ServiceAccountKind:
		q.User, q.Groups = serviceaccount.MakeUsername(home, subject.Name), append(q.Groups, serviceaccount.MakeGroupNames(home)...)
	}
	if len(rule.NonResourceURLs) > 0 {
		q.NonResourceAttributes = &authorizationv1.NonResourceAttributes{
			Verb: pick(random, rule.Verbs), Path: pick(random, rule.NonResourceURLs) + pick(random, []string{"", "/x", "x"}),
		}
		return q
	}
	resource, subresource, _ := strings.Cut(pick(random, rule.Resources), "/")
	q.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: pick(random, rule.Verbs), Group: pick(random, rule.APIGroups), Resource: resource, Subresource: subresource,
		Namespace: namespace, Name: pick(random, append(rule.ResourceNames, "")),
	}
	return q
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
