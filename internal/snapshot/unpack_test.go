package snapshot

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/must"
)

func TestUnpack(t *testing.T) {
	const content = "the snapshot"
	zipped := func(names ...string) []byte {
		var b bytes.Buffer
		archive := zip.NewWriter(&b)
		for _, name := range names {
			must.Get(io.WriteString(must.Get(archive.Create(name)), content))
		}
		must.Do(archive.Close())
		return b.Bytes()
	}
	var gzipped bytes.Buffer
	packer := gzip.NewWriter(&gzipped)
	must.Get(io.WriteString(packer, content))
	must.Do(packer.Close())
	for name, c := range map[string]struct {
		data    []byte
		problem string
	}{
		"plain.db":   {[]byte(content), ""},
		"a.db.gz":    {gzipped.Bytes(), ""},
		"finder.ZIP": {zipped("../a", "__MACOSX/._a"), ""},
		"two.zip":    {zipped("a", "b"), "2 files"},
		"cut.gz":     {gzipped.Bytes()[:gzipped.Len()-3], "unexpected EOF"},
	} {
		path := filepath.Join(t.TempDir(), name)
		must.Do(os.WriteFile(path, c.data, 0o600))
		switch plain, size, err := unpack(must.Get(os.Open(path)), int64(len(c.data))); {
		case (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem):
			t.Errorf("%s: %v", name, err)
		case err == nil && string(must.Get(io.ReadAll(io.NewSectionReader(plain, 0, size)))) != content:
			t.Errorf("%s was misread", name)
		}
	}
}
