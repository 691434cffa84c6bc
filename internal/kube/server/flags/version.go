package flags

import (
	"fmt"
	"io"

	"github.com/keelson/keelson/internal/kube/server"
)

func version(t *topic) configure {
	t.String("version", "false", "print the version of Kubernetes that is served, and exit; raw prints all that /version says")
	t.Lookup("version").NoOptDefVal = "true"
	return nil
}

// AnswerVersion prints the version as kube-apiserver does, if it was asked for.
func (table *Table) AnswerVersion(w io.Writer) (answered bool, err error) {
	switch asked := table.Value("version"); asked {
	case "false":
		return false, nil
	case "true":
		_, err = fmt.Fprintln(w, "Kubernetes", server.Version().GitVersion)
	case "raw":
		_, err = fmt.Fprintf(w, "%#v\n", server.Version())
	default:
		err = fmt.Errorf("--version=%s is refused: the version that the server reports can't be set", asked)
	}
	return true, err
}
