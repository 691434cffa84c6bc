package registry

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
)

// compute lists a kind that is worked out for each read. It has no revision, and so no pages.
func (e *Endpoint) compute(c *Call, selector kind.Selector) (*Page, error) {
	picker, err := e.newPicker(c, selector)
	if err != nil {
		return nil, err
	}
	objects, err := e.Kind.Compute(&c.Request)
	page := &Page{}
	for _, obj := range objects {
		if picker.Labels.Matches(labels.Set(obj.GetLabels())) && picker.Fields.Matches(&entryFields{name: obj.GetName()}) {
			obj.GetObjectKind().SetGroupVersionKind(e.Kind.GVK())
			page.Items = append(page.Items, codec.Item{Object: obj})
		}
	}
	return page, err
}

func (e *Endpoint) computeOne(c *Call) (codec.Item, error) {
	page, err := e.compute(c, kind.Selector{})
	if err != nil {
		return codec.Item{}, err
	}
	if len(page.Items) == 0 {
		return codec.Item{}, e.notFound(c)
	}
	return page.Items[0], nil
}
