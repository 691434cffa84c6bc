package rest

import (
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/munnerz/goautoneg"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/pipeline/codec"
	"github.com/keelson/keelson/internal/kube/pipeline/registry"
)

// What a client can ask for in place of the objects themselves.
const (
	asTable        = "Table"
	asMetadata     = "PartialObjectMetadata"
	asMetadataList = "PartialObjectMetadataList"
)

var allFormats = []codec.Format{codec.JSON, codec.YAML, codec.Protobuf}

// A presentation is the shape and encoding in which a client wants its answer.
type presentation struct {
	format codec.Format
	as     schema.GroupVersionKind // empty for the objects themselves
	pretty bool
}

func formatsOf(k *kind.Kind) []codec.Format {
	if k.Custom != nil {
		return allFormats[:2]
	}
	return allFormats
}

// hasTable is false for the kinds that only answer a question, and for subresources other than status and scale.
func hasTable(e *registry.Endpoint) bool {
	if sub := e.Subresource; sub != nil {
		return sub.Scale != nil || sub.Name == "status" && !sub.NoTable
	}
	return e.Kind.Serves("list")
}

func negotiate(req *http.Request, e *registry.Endpoint, verb string) (presentation, error) {
	k := e.Kind
	wants, found := firstAccepted(req, func(p presentation) bool {
		switch {
		case verb == "watch" && p.format == codec.YAML:
			return false
		case p.as.Empty():
			return slices.Contains(formatsOf(k), p.format)
		case p.as.Group != metav1.GroupName || p.as.Version != "v1" && p.as.Version != "v1beta1":
			return false
		}
		return p.as.Kind == asMetadata || p.as.Kind == asMetadataList || p.as.Kind == asTable && p.format != codec.Protobuf && hasTable(e)
	})
	many := verb == "list" || verb == "deletecollection"
	switch {
	case !found, k.Custom == nil && !AcceptsByName(req, allFormats...):
		return wants, notAcceptable("only the following media types are accepted: " + join(formatsOf(k)))
	case wants.as.Kind == asMetadata && many:
		return wants, notAcceptable("you requested PartialObjectMetadata, but the requested object is a list")
	case wants.as.Kind == asMetadataList && !many:
		return wants, notAcceptable("you requested PartialObjectMetadataList, but the requested object is not a list")
	}
	return wants, nil
}

// AcceptsByName reports whether a request accepts anything, or names one of the formats in full.
// kube-apiserver's built-in routes ask this first, so they refuse application/* on its own.
func AcceptsByName(req *http.Request, formats ...codec.Format) bool {
	header := req.Header.Get("Accept")
	for clause := range strings.SplitSeq(header, ",") {
		name, _, _ := strings.Cut(clause, ";")
		if name = strings.Trim(name, " "); name == "*/*" || slices.Contains(formats, codec.Format(name)) {
			return true
		}
	}
	return header == ""
}

// plainPresentation is the encoding for an answer that has only one shape.
func plainPresentation(req *http.Request) presentation {
	wants, _ := firstAccepted(req, func(p presentation) bool { return p.as.Empty() })
	return wants
}

func firstAccepted(req *http.Request, possible func(presentation) bool) (presentation, bool) {
	header, pretty := req.Header.Get("Accept"), wantsPretty(req)
	for _, clause := range goautoneg.ParseAccept(header) {
		p := presentation{
			as:     schema.GroupVersionKind{Group: clause.Params["g"], Version: clause.Params["v"], Kind: clause.Params["as"]},
			pretty: pretty || clause.Params["pretty"] == "1",
		}
		stream, serverVersion := clause.Params["stream"], clause.Params["sv"]
		if stream != "" && stream != "watch" || serverVersion != "" && serverVersion != "v1" {
			continue
		}
		for _, p.format = range allFormats {
			named := clause.Type == "application" && (clause.SubType == "*" || clause.SubType == string(p.format[len("application/"):]))
			if (named || clause.Type == "*" && clause.SubType == "*") && (stream == "" || p.format != codec.YAML) && possible(p) {
				return p, true
			}
		}
	}
	return presentation{format: codec.JSON, pretty: pretty}, header == ""
}

// wantsPretty indents JSON on request, and for the tools with which people read it raw.
func wantsPretty(req *http.Request) bool {
	if strings.Contains(req.URL.RawQuery, "pretty=") {
		pretty, _ := strconv.ParseBool(req.URL.Query().Get("pretty"))
		return pretty
	}
	agent := req.UserAgent()
	return strings.HasPrefix(agent, "curl") || strings.HasPrefix(agent, "Wget") || strings.HasPrefix(agent, "Mozilla")
}

// contentType returns the body's media type if it is among those allowed. No type at all means JSON.
func contentType[T ~string](req *http.Request, allowed []T) (T, error) {
	name := string(codec.JSON)
	var err error
	if header := req.Header.Get("Content-Type"); req.Method == http.MethodPatch {
		name, _, _ = strings.Cut(header, ";") // kube-apiserver takes a patch's type letter for letter.
	} else if header != "" {
		name, _, err = mime.ParseMediaType(header)
	}
	if err != nil || !slices.Contains(allowed, T(name)) {
		return "", refusal(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
			"the body of the request was in an unknown format - accepted media types include: "+join(allowed))
	}
	return T(name), nil
}

func notAcceptable(message string) error {
	return refusal(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable, message)
}

func join[T ~string](names []T) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return strings.Join(texts, ", ")
}
