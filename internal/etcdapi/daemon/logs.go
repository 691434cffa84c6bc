package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"golang.org/x/term"
	"gopkg.in/natefinch/lumberjack.v2"
)

type logFormat int

const (
	automatic logFormat = iota
	asJSON
	asText
)

type logConfig struct {
	level    slog.Level
	format   logFormat
	outputs  []string
	rotate   bool
	rotation string
}

func (c logConfig) open(stdout, stderr io.Writer) (logger *slog.Logger, closeAll func() error, err error) {
	var writers []io.Writer
	var files []io.Closer
	closeAll = func() (err error) {
		for _, f := range files {
			err = errors.Join(err, f.Close())
		}
		return err
	}
	if len(c.outputs) == 0 {
		return nil, nil, errors.New("--log-outputs can't be empty: name stderr, stdout or a file")
	}
	for _, output := range c.outputs {
		switch output {
		case "default", "stderr", "systemd/journal":
			writers = append(writers, stderr)
		case "stdout":
			writers = append(writers, stdout)
		default:
			file, err := c.openFile(output)
			if err != nil {
				return nil, nil, errors.Join(err, closeAll())
			}
			writers, files = append(writers, file), append(files, file)
		}
	}
	if c.rotate && len(files) != 1 {
		return nil, nil, errors.Join(errors.New("--enable-log-rotation needs exactly one file in --log-outputs"), closeAll())
	}
	out, options := io.MultiWriter(writers...), &slog.HandlerOptions{Level: c.level, ReplaceAttr: likeEtcd}
	if c.format == asText || c.format == automatic && len(writers) == 1 && isTerminal(writers[0]) {
		return slog.New(slog.NewTextHandler(out, options)), closeAll, nil
	}
	return slog.New(slog.NewJSONHandler(out, options)), closeAll, nil
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (c logConfig) openFile(path string) (io.WriteCloser, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return nil, fmt.Errorf("--log-outputs: %w", err)
	}
	if !c.rotate {
		return file, nil
	}
	rotating := &lumberjack.Logger{}
	if err := json.Unmarshal([]byte(c.rotation), rotating); err != nil {
		return nil, errors.Join(fmt.Errorf("--log-rotation-config-json: %w", err), file.Close())
	}
	rotating.Filename = path
	return rotating, file.Close()
}

// likeEtcd spells the time and the level as the parsers of etcd's logs expect.
func likeEtcd(_ []string, a slog.Attr) slog.Attr {
	switch a.Key {
	case slog.TimeKey:
		a.Key = "ts"
	case slog.LevelKey:
		a.Value = slog.StringValue(strings.ToLower(a.Value.String()))
	}
	return a
}
