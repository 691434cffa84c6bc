package flags

import (
	"cmp"
	"fmt"
	"io"

	"github.com/keelson/keelson/internal/kube/model/level"
	"github.com/keelson/keelson/internal/kube/server"
)

func version(t *topic) configure {
	t.String("version", "false", "print the version of Kubernetes that is served, and exit; raw prints all that /version says")
	t.Lookup("version").NoOptDefVal = "true"
	return nil
}

// AnswerVersion prints the version as kube-apiserver does, if it was asked for.
func (table *Table) AnswerVersion(w io.Writer) (answered bool, err error) {
	l, err := table.Level()
	info := server.Version(cmp.Or(l, level.Newest))
	switch asked := table.Value("version"); {
	case asked == "false":
		return false, nil
	case err != nil:
	case asked == "true":
		_, err = fmt.Fprintln(w, "Kubernetes", info.GitVersion)
	case asked == "raw":
		_, err = fmt.Fprintf(w, "%#v\n", info)
	default:
		err = fmt.Errorf("--version=%s is refused: the version that the server reports can't be set", asked)
	}
	return true, err
}
