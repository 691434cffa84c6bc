package daemon

import (
	"errors"
	"io/fs"
)

// A Judgement says what a member would make of its settings.
type Judgement struct {
	// Refusals would stop its start. Notes are of what would have no effect, or couldn't be judged.
	Refusals, Notes []string
	// Settings are those that count, by their flags' names, wherever they were given.
	Settings map[string]string
}

// Judge starts no member, and unlike a start it doesn't end at the first refusal.
// Locate says where this process finds a path that the member would be given.
func Judge(args, environ []string, locate func(path string) string) (j Judgement) {
	c := &config{given: map[string]string{}, locate: locate}
	table := settings(c)
	switch err := c.gather(table, args, environ); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		return Judgement{Notes: []string{"the settings were not read: " + err.Error()}}
	case err != nil:
		return Judgement{Refusals: []string{err.Error()}}
	}
	for _, s := range table {
		if err := c.apply(s); err != nil {
			j.Refusals = append(j.Refusals, err.Error())
		}
	}
	if len(j.Refusals) == 0 { // The URLs are left out: the kubelet may yet fill them in, and their rules are etcd's.
		c.noteUnmetNeeds(table)
		for _, err := range []error{c.checkTimes(), c.checkTLS(), c.resolveRetention()} {
			if err != nil {
				j.Refusals = append(j.Refusals, err.Error())
			}
		}
	}
	for _, n := range c.notices {
		j.Notes = append(j.Notes, n.setting+": "+n.message)
	}
	j.Settings = c.given
	return j
}
