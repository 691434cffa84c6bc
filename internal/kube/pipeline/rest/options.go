package rest

import (
	"strings"
	"unicode"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	listvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
)

func (x *exchange) decodeQuery(into runtime.Object) error {
	if x.req.URL.RawQuery == "" {
		return nil
	}
	if err := metascheme.ParameterCodec.DecodeParameters(x.req.URL.Query(), metav1.SchemeGroupVersion, into); err != nil {
		return badRequest(err)
	}
	return nil
}

func invalidOptions(name string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: name}, "", errs)
}

func (x *exchange) listOptions() (*internalversion.ListOptions, registry.Query, error) {
	options := &internalversion.ListOptions{}
	if err := x.decodeQuery(options); err != nil {
		return nil, registry.Query{}, err
	}
	options.Watch = x.info.Verb == "watch"
	if x.call.Name != "" { // The old way to watch one object: /watch/.../name.
		if options.FieldSelector == nil || options.FieldSelector.Empty() {
			options.FieldSelector = fields.OneTermEqualSelector("metadata.name", x.call.Name)
		} else if name, _ := options.FieldSelector.RequiresExactMatch("metadata.name"); name != x.call.Name {
			return nil, registry.Query{}, apierrors.NewBadRequest("fieldSelector metadata.name doesn't match requested name")
		}
	}
	internalversion.SetListOptionsDefaults(options, true)
	if errs := listvalidation.ValidateListOptions(options, true); len(errs) > 0 {
		return nil, registry.Query{}, invalidOptions("ListOptions", errs)
	}
	return options, registry.Query{
		Selector:        kind.Selector{Labels: options.LabelSelector, Fields: options.FieldSelector},
		ResourceVersion: options.ResourceVersion, Match: options.ResourceVersionMatch,
		Limit: max(options.Limit, 0), Continue: options.Continue,
	}, nil
}

// deleteOptions come in the body, or failing that in the query.
func (x *exchange) deleteOptions() (*metav1.DeleteOptions, error) {
	options := &metav1.DeleteOptions{}
	body, err := x.readBody()
	if err != nil {
		return nil, err
	}
	if len(body) == 0 {
		err = x.decodeQuery(options)
	} else if err = x.decodeDeleteOptions(body, options); err == nil {
		x.auditDeleteOptions(*options)
	}
	if err != nil {
		return nil, err
	}
	ordinary := *options // The registry judges the option for an unsafe delete, since that depends on the object.
	ordinary.IgnoreStoreReadErrorWithClusterBreakingPotential = nil
	x.call.DryRun = len(options.DryRun) > 0
	return options, invalidOptions("DeleteOptions", metavalidation.ValidateDeleteOptions(&ordinary))
}

func (x *exchange) decodeDeleteOptions(body []byte, options *metav1.DeleteOptions) error {
	format, err := contentType(x.req, allFormats)
	if err != nil {
		return err
	}
	if _, err := codec.Decode(body, format, options); err != nil {
		return badRequest(err)
	}
	if options.Kind != "" && options.Kind != "DeleteOptions" {
		return apierrors.NewBadRequest("the body of a delete must be DeleteOptions, not " + registry.Clip(options.Kind))
	}
	return nil
}

// setWriteOptions records what create, update and patch options have in common.
func (x *exchange) setWriteOptions(options runtime.Object, dryRun []string, manager string) {
	if manager == "" {
		manager = managerOf(x.req.UserAgent())
	}
	x.call.Options, x.call.DryRun, x.call.Manager = options, len(dryRun) > 0, manager
}

// managerOf names the field manager of a client that gave none after its program.
func managerOf(userAgent string) string {
	program, _, _ := strings.Cut(userAgent, "/")
	var name strings.Builder
	for _, r := range program {
		if name.Len()+utf8.RuneLen(r) > metavalidation.FieldManagerMaxLength {
			break
		}
		if unicode.IsPrint(r) {
			name.WriteRune(r)
		}
	}
	return name.String()
}
