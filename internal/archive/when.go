package archive

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// When asks for a moment by its revision or its time. The zero value is the newest.
type When struct {
	Revision int64
	Time     time.Time
}

var (
	dayLayouts   = []string{"2006-01-02 ", "2006-01-02T"}
	clockLayouts = []string{"15:04", "15:04:05", "3:04pm", "3:04:05pm", "3:04 pm", "3pm"}
	inDays       = regexp.MustCompile(`^(\d{1,4})d(.*)$`)
)

// ParseWhen reads a revision, an RFC 3339 time, a time in now's zone, or how long ago. A time of day alone is the latest that has passed.
func ParseWhen(text string, now time.Time) (When, error) {
	text = strings.TrimSpace(text)
	if revision, err := strconv.ParseInt(text, 10, 64); err == nil && revision > 0 {
		return When{Revision: revision}, nil
	}
	if ago, ok := parseAgo(strings.TrimSuffix(text, " ago")); ok {
		return When{Time: now.Add(-ago)}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04Z07:00"} {
		if t, err := time.Parse(layout, strings.ToUpper(text)); err == nil {
			return When{Time: t}, nil
		}
	}
	if wall, ok := parseWall(text, now); ok {
		t, err := inZone(wall, now.Location())
		return When{Time: t}, err
	}
	return When{}, fmt.Errorf(`%q is no moment: give a revision, a time such as 14:02, "2027-01-02 14:02" or 2027-01-02T14:02:00Z, or an age such as 10m`, text)
}

func parseAgo(text string) (time.Duration, bool) {
	if parts := inDays.FindStringSubmatch(text); parts != nil {
		days, _ := strconv.Atoi(parts[1]) // It is all digits.
		text = fmt.Sprintf("%dh%s", 24*days, parts[2])
	}
	ago, err := time.ParseDuration(text)
	return ago, err == nil && ago >= 0 && text != "0"
}

// parseWall returns what a wall clock would show, as if it were in UTC.
func parseWall(text string, now time.Time) (time.Time, bool) {
	text = strings.NewReplacer("AM", "am", "PM", "pm").Replace(text)
	for _, clock := range clockLayouts {
		for _, day := range dayLayouts {
			if t, err := time.Parse(day+clock, text); err == nil {
				return t, true
			}
		}
		timeOfDay, yesterday := strings.CutPrefix(text, "yesterday ")
		if t, err := time.Parse(clock, timeOfDay); err == nil {
			if t = t.AddDate(now.Year(), int(now.Month())-1, now.Day()-1); yesterday || t.After(wallOf(now)) {
				t = t.AddDate(0, 0, -1)
			}
			return t, true
		}
	}
	return time.Time{}, false
}

func wallOf(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// inZone refuses a time that the clocks skip or show twice, since either guess could be an hour off.
func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, days := range []int{-1, 1} {
		_, offset := wall.AddDate(0, 0, days).In(zone).Zone()
		if t := wall.Add(-time.Duration(offset) * time.Second).In(zone); wallOf(t).Equal(wall) && (found == nil || !t.Equal(found[0])) {
			found = append(found, t)
		}
	}
	if len(found) != 1 {
		return time.Time{}, fmt.Errorf("the clocks changed around %s, so it happened %d times: give it with its offset, as in 2027-10-31T02:30:00+01:00", wall.Format(time.DateTime), len(found))
	}
	return found[0], nil
}
