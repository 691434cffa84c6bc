package history

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/pmezard/go-difflib/difflib"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/archive"
)

// diffContext is enough lines to see which container or port a change is in.
const diffContext = 3

// A Printer writes objects and their changes for a person.
type Printer struct {
	To          io.Writer
	ShowSecrets bool
	// hidden numbers the values that were left out, so that a change to one can be seen. A digest would let a weak one be guessed.
	hidden map[any]int
}

// Changes prints a heading and a diff for each version.
func (p *Printer) Changes(changes []Change) error {
	for _, c := range changes {
		diff := ""
		if c.Object != nil {
			before, after := p.lines(c.Previous), p.lines(c.Object)
			diff, _ = difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: before, B: after, Context: diffContext}) // A buffer takes everything.
		}
		if _, err := fmt.Fprintf(p.To, "%s\n%s\n", heading(c), diff); err != nil {
			return err
		}
	}
	return nil
}

func heading(c Change) string {
	when, what := archive.FormatTime(c.Time), "changed"
	if c.Late {
		when = "by " + when
	}
	switch {
	case c.Object == nil:
		what = "deleted"
	case c.Began:
		what = "as found"
	case c.Version.Version == 1:
		what = "created"
	case c.Deletes() && c.Previous != nil && c.Previous.GetDeletionTimestamp() == nil:
		what = "marked for deletion"
	}
	var writers []string
	for _, entry := range c.Writers() {
		if entry.Subresource != "" {
			entry.Manager += " (" + entry.Subresource + ")"
		}
		writers = append(writers, Printable(entry.Manager))
	}
	if len(writers) > 0 && !c.Began {
		what += " by " + strings.Join(writers, ", ")
	}
	return fmt.Sprintf("revision %d  %s  %s", c.ModRevision, when, what)
}

// Printable keeps a client's text from steering a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// lines leaves out what changes with every version.
func (p *Printer) lines(obj *unstructured.Unstructured) []string {
	if obj == nil {
		return nil
	}
	obj = p.shown(obj)
	obj.SetResourceVersion("")
	text, _ := yaml.Marshal(obj.Object) // It was made from JSON's types.
	return difflib.SplitLines(strings.TrimSuffix(string(text), "\n"))
}

// YAML prints one version.
func (p *Printer) YAML(obj *unstructured.Unstructured) error {
	text, err := yaml.Marshal(p.shown(obj).Object)
	if err == nil {
		_, err = p.To.Write(text)
	}
	return err
}

func (p *Printer) shown(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	if obj.SetManagedFields(nil); p.ShowSecrets || obj.GroupVersionKind() != corev1.SchemeGroupVersion.WithKind("Secret") {
		return obj
	}
	data, _ := obj.Object["data"].(map[string]any)
	for name, value := range data {
		data[name] = p.hide(value)
	}
	// kubectl, kapp and others keep a copy of what they applied in an annotation.
	annotations := obj.GetAnnotations()
	for name, value := range annotations {
		if strings.Contains(strings.ToLower(value), "data") || strings.Contains(name, "applied") {
			annotations[name] = p.hide(value)
		}
	}
	obj.SetAnnotations(annotations)
	return obj
}

func (p *Printer) hide(value any) string {
	if p.hidden == nil {
		p.hidden = map[any]int{}
	}
	p.hidden[value] = cmp.Or(p.hidden[value], len(p.hidden)+1)
	return fmt.Sprintf("<hidden value %d>", p.hidden[value])
}
