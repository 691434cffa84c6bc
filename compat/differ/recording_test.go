package differ

import (
	"bytes"
	"compress/gzip"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/keelson/keelson/compat/harness"
	"github.com/keelson/keelson/internal/must"
)

// A recording holds the reference's answers about one sample, by the probes' names.
type recording map[string]answer

func cacheFile(pl *plan, extension string) string {
	return filepath.Join(must.Get(os.UserCacheDir()), "keelson", "differ-"+harness.Level().Release(), pl.id+extension+".gob.gz")
}

// load and save keep answers between full runs. The quick run must owe nothing to an earlier one.
func load[V any](file string) map[string]V {
	values := map[string]V{}
	if !*full {
		return values
	}
	if data, err := os.ReadFile(file); !errors.Is(err, fs.ErrNotExist) {
		must.Do(gob.NewDecoder(must.Get(gzip.NewReader(bytes.NewReader(must.Get(data, err))))).Decode(&values))
	}
	return values
}

func save[V any](file string, values map[string]V) {
	if !*full {
		return
	}
	var data bytes.Buffer
	zipped := must.Get(gzip.NewWriterLevel(&data, gzip.BestSpeed))
	must.Do(gob.NewEncoder(zipped).Encode(values))
	must.Do(zipped.Close())
	must.Do(os.MkdirAll(filepath.Dir(file), 0o700))
	draft := fmt.Sprint(file, ".", os.Getpid())
	must.Do(os.WriteFile(draft, data.Bytes(), 0o600))
	must.Do(os.Rename(draft, file))
}

// recorded returns the reference's answers, and asks it for those that no earlier run has kept.
func recorded(pl *plan, reference func() *server) recording {
	answers := load[answer](cacheFile(pl, ""))
	// A timeout says only that the machine was busy.
	missing := func(p probe) bool {
		return answers[p.name].Body == nil || answers[p.name].Code == http.StatusGatewayTimeout
	}
	if !slices.ContainsFunc(pl.probes, missing) {
		return answers
	}
	s := reference().open(pl)
	for _, p := range pl.probes {
		if missing(p) {
			answers[p.name] = s.ask(p)
		} else if p.writes() {
			s.ask(p)
		}
	}
	save(cacheFile(pl, ""), answers)
	return answers
}
