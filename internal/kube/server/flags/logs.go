package flags

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"strconv"
	"time"

	"golang.org/x/term"
	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/keelson/keelson/internal/kube/server"
)

const (
	// explainVerbosity is above the 2 that many clusters run with.
	explainVerbosity = 3
	// debugVerbosity is the level from which kube-apiserver, too, logs single requests.
	debugVerbosity = 4
)

func logs(t *topic) configure {
	format := t.String("logging-format", "", "text or json (default text on a terminal and under keelson up, else json)")
	verbosity := t.IntP("v", "v", 0, "3 adds refused requests and warning Events, and 4 or more debugging lines")
	t.check("logging-format", func() error {
		if *format != "text" && *format != "json" {
			return errors.New("the formats are text and json")
		}
		return nil
	})
	const unbuffered = "every line goes straight to standard error"
	t.ignore(unbuffered, duration, "log-flush-frequency")
	t.ignore(unbuffered, text, "log-json-info-buffer-size", "log-text-info-buffer-size")
	t.ignore(unbuffered, boolean, "log-json-split-stream", "log-text-split-stream")
	t.ignore("it names kube-apiserver's source files", text, "vmodule")

	return func(_ context.Context, cfg *server.Config) error {
		if cfg.Explain = *verbosity >= explainVerbosity; t.standalone { // keelson up has needed its logger already.
			cfg.Logger = loggerOf(os.Stderr, *verbosity, *format == "json" || *format == "" && !term.IsTerminal(int(os.Stderr.Fd())))
		}
		return nil
	}
}

// Logger makes the process's logger as the flags ask, in text by default.
func (table *Table) Logger(w io.Writer) *slog.Logger {
	verbosity, _ := strconv.Atoi(table.Value("v")) // The flag has parsed it.
	return loggerOf(w, verbosity, table.Value("logging-format") == "json")
}

func loggerOf(w io.Writer, verbosity int, asJSON bool) *slog.Logger {
	options := &slog.HandlerOptions{}
	if verbosity >= debugVerbosity {
		options.Level = slog.LevelDebug
	}
	if asJSON {
		return UseLogs(slog.NewJSONHandler(w, options))
	}
	return UseLogs(slog.NewTextHandler(w, options))
}

// UseLogs makes the process's logger, and sends the libraries' logs to it.
func UseLogs(handler slog.Handler) *slog.Logger {
	logger := slog.New(handler)
	slog.SetDefault(logger)
	klog.SetSlogLogger(slog.New(libraryLog{handler, &rate.Sometimes{Interval: time.Minute}}))
	return logger
}
