package flags

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"golang.org/x/term"
	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/keelson/keelson/internal/kube/server"
)

// debugVerbosity is the level from which kube-apiserver, too, logs single requests.
const debugVerbosity = 4

func logs(t *topic) configure {
	format := t.String("logging-format", "", "text or json (default text on a terminal, else json)")
	verbosity := t.IntP("v", "v", 0, "4 or more adds debugging lines")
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
		options := &slog.HandlerOptions{}
		if *verbosity >= debugVerbosity {
			options.Level = slog.LevelDebug
		}
		if *format == "json" || *format == "" && !term.IsTerminal(int(os.Stderr.Fd())) {
			cfg.Logger = UseLogs(slog.NewJSONHandler(os.Stderr, options))
		} else {
			cfg.Logger = UseLogs(slog.NewTextHandler(os.Stderr, options))
		}
		return nil
	}
}

// UseLogs makes the process's logger, and sends the libraries' logs to it.
func UseLogs(handler slog.Handler) *slog.Logger {
	logger := slog.New(handler)
	slog.SetDefault(logger)
	klog.SetSlogLogger(slog.New(libraryLog{handler, &rate.Sometimes{Interval: time.Minute}}))
	return logger
}
