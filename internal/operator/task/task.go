// Package task is what the operator's image does in Pods: it takes, inspects and fetches copies of a store's data.
//   - A copy counts only after it has been read back and verified.
//   - Credentials are files that the Pod mounts from its own namespace. The operator never reads them.
//   - Every task may be run again after it was killed.
package task

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// A Task has one of its kinds set. It is passed to the Pod as one argument.
type Task struct {
	Backup *Backup `json:"backup,omitempty"`
	// Inspect finds a verified copy, and keeps nothing.
	Inspect *Source `json:"inspect,omitempty"`
	Fetch   *Fetch  `json:"fetch,omitempty"`
	Adopt   *Adopt  `json:"adopt,omitempty"`
	Follow  *Follow `json:"follow,omitempty"`
	// Scratch is a directory with room for one snapshot.
	Scratch string        `json:"scratch"`
	Timeout time.Duration `json:"timeout,omitempty"`
}

// A Result is a task's termination message.
type Result struct {
	Revision int64  `json:"revision,omitempty"`
	Path     string `json:"path,omitempty"`
	Size     int64  `json:"size,omitempty"`
	Version  string `json:"version,omitempty"`
	// Problem says why the task failed. Ruined adds that the source was read, and that its copy is absent or damaged.
	Problem string `json:"problem,omitempty"`
	Ruined  bool   `json:"ruined,omitempty"`
	// Warning is about something that went wrong after the backup was safe.
	Warning string `json:"warning,omitempty"`
}

// maxProblemBytes keeps a Result within the 4 KiB of a termination message.
const maxProblemBytes = 500

// Argument encodes the task so that kubelet, which expands $(NAME) and $$ in arguments, leaves it alone.
func (t Task) Argument() string {
	text, _ := json.Marshal(t) // Strings and numbers always encode.
	return strings.ReplaceAll(string(text), "$", `\u0024`)
}

// Run performs the task that Argument encoded.
func Run(ctx context.Context, argument string) Result {
	var t Task
	if err := json.Unmarshal([]byte(argument), &t); err != nil {
		return Result{Problem: "the task is not JSON: " + err.Error()}
	}
	if t.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.Timeout)
		defer cancel()
	}
	result, err := t.run(ctx)
	if err != nil {
		return Result{Problem: clip(err.Error()), Ruined: errors.Is(err, errRuined) || t.Inspect != nil && t.Inspect.DataDir == "" && isEvidence(err)}
	}
	return result
}

func (t Task) run(ctx context.Context) (Result, error) {
	file := SnapshotFile(t.Scratch)
	switch {
	case t.Backup != nil:
		return t.Backup.run(ctx, file)
	case t.Inspect != nil:
		return t.Inspect.copyTo(ctx, file)
	case t.Fetch != nil:
		return t.Fetch.run(ctx, file)
	case t.Follow != nil:
		return Result{}, t.Follow.run(ctx)
	case t.Adopt != nil:
		return Result{}, t.Adopt.run(ctx)
	}
	return Result{}, errors.New("the task is of no kind that this release knows")
}

// SnapshotFile is where a task keeps its copy.
func SnapshotFile(scratch string) string { return scratch + "/snapshot.db" }

func clip(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxProblemBytes)], "")
}
