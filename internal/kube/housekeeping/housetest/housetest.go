// Package housetest runs the scripts that say what housekeeping does, on Keelson or on kube-controller-manager.
//
// Each script has a namespace of its own, which $ns names. A line is a step:
//
//	create PATH BODY    the body is YAML on one line; OWNER(path) and BLOCKS(path) are references to what was created there
//	patch PATH BODY     a merge patch
//	delete PATH [POLICY | now]
//	want PATH [BODY]    soon the object exists, and has these fields; null stands for an absent one
//	keep PATH [BODY]    that is so now, and stays so for a while
//	gone PATH           soon the object doesn't exist
//	count PATH N [BODY] soon there are so many objects, and all have these fields
//	stray PATH          an object whose owner doesn't exist is collected, so the collector has seen the earlier ones of its kind
//
// In count, patch and delete, a PATH such as pods?app=web stands for all objects that the label selector picks.
package housetest

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

//go:embed testdata
var scripts embed.FS

// patience is long because a loaded machine mustn't fail a test.
const patience = 2 * time.Minute

var kinds = map[string]struct {
	apiVersion, kind string
	cluster          bool
}{
	"namespaces": {"v1", "Namespace", true}, "persistentvolumes": {"v1", "PersistentVolume", true},
	"configmaps": {"v1", "ConfigMap", false}, "secrets": {"v1", "Secret", false}, "pods": {"v1", "Pod", false},
	"serviceaccounts": {"v1", "ServiceAccount", false}, "resourcequotas": {"v1", "ResourceQuota", false},
	"persistentvolumeclaims":    {"v1", "PersistentVolumeClaim", false},
	"clusterroles":              {"rbac.authorization.k8s.io/v1", "ClusterRole", true},
	"volumeattributesclasses":   {"storage.k8s.io/v1", "VolumeAttributesClass", true},
	"customresourcedefinitions": {"apiextensions.k8s.io/v1", "CustomResourceDefinition", true},
	"nodes":                     {"v1", "Node", true}, "services": {"v1", "Service", false}, "endpoints": {"v1", "Endpoints", false}, "events": {"v1", "Event", false},
	"replicationcontrollers": {"v1", "ReplicationController", false}, "replicasets": {"apps/v1", "ReplicaSet", false},
	"deployments": {"apps/v1", "Deployment", false}, "statefulsets": {"apps/v1", "StatefulSet", false},
	"daemonsets": {"apps/v1", "DaemonSet", false}, "controllerrevisions": {"apps/v1", "ControllerRevision", false},
	"jobs": {"batch/v1", "Job", false}, "cronjobs": {"batch/v1", "CronJob", false},
	"endpointslices":       {"discovery.k8s.io/v1", "EndpointSlice", false},
	"poddisruptionbudgets": {"policy/v1", "PodDisruptionBudget", false},
	"storageclasses":       {"storage.k8s.io/v1", "StorageClass", true},
	"widgets":              {"example.com/v1", "Widget", false},
	"gadgets":              {"example.com/v1", "Gadget", false},
}

// Prepare creates the scripts' CRD. It comes before a real controller manager starts, which looks for new kinds only twice a minute.
func Prepare(t testing.TB, config *rest.Config) {
	Play(t, config, "default", "create customresourcedefinitions/widgets.example.com "+Definition("Widget")+`
		want customresourcedefinitions/widgets.example.com {status: {conditions: [{}, {type: Established, status: "True"}]}}`)
}

// Definition is the body of the CRD for Widget or Gadget.
func Definition(kind string) string {
	return fmt.Sprintf(`{spec: {group: example.com, scope: Namespaced, names: {kind: %s, plural: %ss}, versions: [{name: v1, served: true, storage: true, `+
		`schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind, strings.ToLower(kind))
}

// Run plays all scripts side by side, since they mostly wait.
func Run(t *testing.T, config *rest.Config) {
	files, err := scripts.ReadDir("testdata")
	if err != nil {
		t.Fatal(err)
	}
	var playing sync.WaitGroup
	defer playing.Wait()
	for _, file := range files {
		playing.Go(func() {
			t.Run(file.Name(), func(t *testing.T) {
				text, err := scripts.ReadFile(path.Join("testdata", file.Name()))
				if err != nil {
					t.Fatal(err)
				}
				Play(t, config, file.Name(), "create namespaces/$ns\nwant serviceaccounts/default\n"+string(text))
			})
		})
	}
}

// Play plays one script in a namespace.
func Play(t testing.TB, config *rest.Config, namespace, script string) {
	t.Helper()
	p := &player{t: t, client: dynamic.NewForConfigOrDie(config), namespace: namespace, created: map[string]*unstructured.Unstructured{}}
	for line := range strings.Lines(strings.ReplaceAll(script, "$ns", namespace)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			if err := p.step(line); err != nil {
				t.Fatalf("%s\n%v", line, err)
			}
		}
	}
}

type player struct {
	t         testing.TB
	client    dynamic.Interface
	namespace string
	created   map[string]*unstructured.Unstructured
}

func (p *player) step(line string) error {
	words := append(strings.SplitN(line, " ", 3), "")
	verb, target, argument := words[0], words[1], words[2]
	if resource, selector, many := strings.Cut(target, "?"); many {
		return p.stepOnMany(verb, resource, selector, argument)
	}
	parts := strings.Split(target, "/")
	k, name, subresource := kinds[parts[0]], parts[1], parts[2:]
	objects, ctx := Collection(p.client, p.namespace, parts[0]), p.t.Context()
	if verb == "delete" {
		var options metav1.DeleteOptions
		if argument == "now" {
			options.GracePeriodSeconds = new(int64(0))
		} else if argument != "" {
			options.PropagationPolicy = new(metav1.DeletionPropagation(argument))
		}
		return objects.Delete(ctx, name, options)
	}
	var body map[string]any
	if err := yaml.Unmarshal([]byte(p.expand(argument)), &body); err != nil {
		return err
	}
	if body == nil {
		body = map[string]any{}
	}
	check := func() error {
		obj, err := objects.Get(ctx, name, metav1.GetOptions{})
		if err == nil && (verb == "gone" || !contains(obj.Object, body)) {
			obj.SetManagedFields(nil)
			return fmt.Errorf("it is %v", obj.Object)
		}
		if verb == "gone" && apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}
	var err error
	switch verb {
	case "create":
		obj := &unstructured.Unstructured{Object: body}
		obj.SetGroupVersionKind(schema.FromAPIVersionAndKind(k.apiVersion, k.kind))
		obj.SetName(name)
		p.created[target], err = objects.Create(ctx, obj, metav1.CreateOptions{})
	case "patch":
		patch, _ := json.Marshal(body) // It was read from JSON.
		_, err = objects.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, subresource...)
	case "want", "gone":
		err = soon(check)
	case "stray":
		if err = p.step("create " + target + " {metadata: {ownerReferences: [{apiVersion: v1, kind: Secret, name: nobody, uid: u}]}}"); err == nil {
			err = p.step("gone " + target)
		}
	case "keep":
		time.Sleep(400 * time.Millisecond) // Too short a pause could only miss a fault.
		err = check()
	default:
		err = errors.New("there is no such step")
	}
	return err
}

// Collection returns the client of a resource that scripts can name.
func Collection(client dynamic.Interface, namespace, resource string) dynamic.ResourceInterface {
	k := kinds[resource]
	if k.cluster {
		namespace = ""
	}
	return client.Resource(schema.FromAPIVersionAndKind(k.apiVersion, k.kind).GroupVersion().WithResource(resource)).Namespace(namespace)
}

// stepOnMany takes a selector with a "." in its first key for one of fields, as in events?involvedObject.name=web.
func (p *player) stepOnMany(verb, resource, selector, argument string) error {
	options := metav1.ListOptions{LabelSelector: selector}
	if key, _, _ := strings.Cut(selector, "="); strings.Contains(key, ".") && !strings.Contains(key, "/") {
		options = metav1.ListOptions{FieldSelector: selector}
	}
	objects := Collection(p.client, p.namespace, resource)
	if verb != "count" {
		list, err := objects.List(p.t.Context(), options)
		if err == nil && len(list.Items) == 0 {
			return errors.New("there is no such object")
		}
		for i := 0; err == nil && i < len(list.Items); i++ {
			err = p.step(verb + " " + resource + "/" + list.Items[i].GetName() + " " + argument)
		}
		return err
	}
	count, text, _ := strings.Cut(argument, " ")
	var body map[string]any
	if err := yaml.Unmarshal([]byte(text), &body); err != nil {
		return err
	}
	return soon(func() error {
		list, err := objects.List(p.t.Context(), options)
		if err != nil {
			return err
		}
		if fmt.Sprint(len(list.Items)) != count {
			return fmt.Errorf("there are %d", len(list.Items))
		}
		for _, obj := range list.Items {
			if obj.SetManagedFields(nil); !contains(obj.Object, body) {
				return fmt.Errorf("one is %v", obj.Object)
			}
		}
		return nil
	})
}

func soon(check func() error) (err error) {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, 200*time.Millisecond) {
		if err = check(); err == nil {
			break
		}
		time.Sleep(pause)
	}
	return err
}

var reference = regexp.MustCompile(`(OWNER|BLOCKS)\((.*?)\)`)

func (p *player) expand(body string) string {
	return reference.ReplaceAllStringFunc(body, func(text string) string {
		found := reference.FindStringSubmatch(text)
		owner := p.created[found[2]]
		return fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %q, blockOwnerDeletion: %t}",
			owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID(), found[1] == "BLOCKS")
	})
}

// contains reports whether got has all fields of want. Lists must be equally long.
func contains(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if !contains(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := got.([]any)
		return slices.EqualFunc(items, want, contains)
	}
	return fmt.Sprint(got) == fmt.Sprint(want)
}
