package openapi

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/keelson/keelson/internal/kube/model/kind"
	"github.com/keelson/keelson/internal/kube/model/level"
)

// An edition is the documents of one catalog. It takes over from the last edition those that haven't changed.
type edition struct {
	catalog *kind.Catalog
	v3      map[string]*document
	v2      *document
	// v2Parts are keyed by hash. With them, a new CRD costs only its own part of the one large document.
	v2Parts map[string]*document
}

// A document builds each of its encodings once.
type document struct {
	hash           string
	json, protobuf func() (compressed, error)
}

// A service is what one path of the index describes.
type service struct {
	// kinds all have the same group and version, and are sorted.
	kinds []*kind.Kind
	// endpoint is the route that isn't a kind's. Custom groups have none.
	endpoint *endpoint
}

func newEdition(catalog *kind.Catalog, last *edition) *edition {
	e := &edition{catalog: catalog, v3: map[string]*document{}, v2Parts: map[string]*document{}}
	services := servicesOf(catalog)
	var builtin []service
	var custom []*kind.Kind
	for _, name := range slices.Sorted(maps.Keys(services)) {
		s := services[name]
		e.v3[name] = reuse(last.v3[name], hashOf(s), func() *document { return newV3(s) })
		own := service{endpoint: s.endpoint}
		for _, k := range s.kinds {
			if k.Custom == nil {
				own.kinds = append(own.kinds, k)
			} else {
				custom = append(custom, k)
			}
		}
		if own.endpoint != nil {
			builtin = append(builtin, own)
		}
	}
	part := func(services ...service) *document {
		hash := hashOf(services...)
		e.v2Parts[hash] = reuse(last.v2Parts[hash], hash, func() *document { return newV2Part(services) })
		return e.v2Parts[hash]
	}
	parts := []*document{part(builtin...)}
	parts = append(parts, e.addDelegations(last, parts[0])...)
	hash := chain(parts[len(parts)-1].hash, hashOf(service{kinds: custom}))
	for _, k := range custom {
		parts = append(parts, part(service{kinds: []*kind.Kind{k}}))
	}
	e.v2 = reuse(last.v2, hash, func() *document { return newV2(parts) })
	return e
}

func reuse(last *document, hash string, build func() *document) *document {
	if last != nil && last.hash == hash {
		return last
	}
	doc := build()
	doc.hash = hash
	return doc
}

func servicesOf(catalog *kind.Catalog) map[string]service {
	services := map[string]service{}
	describe := func(e endpoint) {
		services[e.path] = service{services[e.path].kinds, &e}
	}
	for _, e := range fixedEndpoints {
		describe(e)
	}
	for _, k := range catalog.Served {
		path := rootOf(k.GroupVersion)
		services[path] = service{append(services[path].kinds, k), services[path].endpoint}
		if k.Custom == nil {
			describe(versionEndpoint(k.GroupVersion))
			if k.Group != "" {
				describe(groupEndpoint(k.Group))
			}
		}
	}
	for _, s := range services {
		slices.SortFunc(s.kinds, func(a, b *kind.Kind) int { return cmp.Compare(a.Plural, b.Plural) })
	}
	return services
}

// buildID stands for the code and the data that documents are made with. Clients keep a hashed document for good.
var buildID = sync.OnceValue(func() [sha256.Size]byte {
	info, _ := debug.ReadBuildInfo()
	return sha256.Sum256(fmt.Append(nil, info, level.Served()))
})

func hashOf(services ...service) string {
	facts := fmt.Appendf(nil, "%x", buildID())
	for _, s := range services {
		if s.endpoint != nil {
			facts = fmt.Appendln(facts, s.endpoint.path)
		}
		for _, k := range s.kinds {
			facts = fmt.Appendln(facts, k.GroupVersion, k.Names, k.Verbs)
			for _, sub := range k.Subresources {
				facts = fmt.Appendln(facts, sub.Name, sub.Verbs)
			}
			if k.Custom != nil {
				facts = fmt.Appendln(facts, k.Custom.Revision)
			}
		}
	}
	return fmt.Sprintf("%X", sha256.Sum256(facts))
}

// compressed is gzip, which is also what nearly every client asks for.
type compressed []byte

func onceAsJSON[D interface{ MarshalJSON() ([]byte, error) }](build func() (D, error)) func() (compressed, error) {
	return once(func(w io.Writer) error {
		built, err := build()
		if err != nil {
			return err
		}
		encoded, err := built.MarshalJSON()
		if err == nil {
			_, err = w.Write(encoded)
		}
		return err
	})
}

// once runs write at the first call only, and keeps what it wrote.
func once(write func(io.Writer) error) func() (compressed, error) {
	return sync.OnceValues(func() (compressed, error) {
		var out bytes.Buffer
		w, err := gzip.NewWriterLevel(&out, 2) // Several times quicker than the default, and little larger.
		if err != nil {
			return nil, err
		}
		if err := write(w); err != nil {
			return nil, err
		}
		err = w.Close()
		return bytes.Clone(out.Bytes()), err
	})
}

func (c compressed) expand(w io.Writer) error {
	r, err := gzip.NewReader(bytes.NewReader(c))
	if err == nil {
		_, err = io.Copy(w, r)
	}
	return err
}

func expanded(content func() (compressed, error)) ([]byte, error) {
	c, err := content()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = c.expand(&out)
	return out.Bytes(), err
}
