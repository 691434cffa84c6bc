package daemon

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
)

// value is how a setting's text is read, and where it goes.
type value struct {
	kind string // As the help shows it.
	set  func(text string) error
}

const (
	kindText     = "string"
	kindSwitch   = "bool"
	kindDuration = "duration"
)

func into[T any](kind string, target *T, parse func(string) (T, error)) value {
	return value{kind, func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}
}

func text(target *string) value {
	return into(kindText, target, func(s string) (string, error) { return s, nil })
}

func toggle(target *bool) value { return into(kindSwitch, target, parseSwitch) }

func negated(target *bool) value {
	return into(kindSwitch, target, func(s string) (bool, error) {
		on, err := parseSwitch(s)
		return !on, err
	})
}

func parseSwitch(s string) (bool, error) {
	on, err := strconv.ParseBool(s)
	if err != nil {
		return false, errors.New("it must be true or false")
	}
	return on, nil
}

func number[T int | int64 | uint32](target *T, least, most int64) value {
	return into("int", target, func(s string) (T, error) {
		n, err := strconv.ParseInt(s, 0, 64)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("it must be a whole number from %d to %d", least, most)
		}
		return T(n), nil
	})
}

// counted is a duration that is written as a number of units.
func counted(target *time.Duration, unit time.Duration) value {
	return into("int", target, func(s string) (time.Duration, error) {
		var n int64
		err := number(&n, 0, math.MaxInt32).set(s)
		return time.Duration(n) * unit, err
	})
}

func duration(target *time.Duration) value {
	return into(kindDuration, target, func(s string) (time.Duration, error) {
		d, err := time.ParseDuration(s)
		if err != nil || d < 0 {
			return 0, errors.New("it must be a duration such as 5s")
		}
		return d, nil
	})
}

// durationOrNone takes a negative duration for zero, as etcd does with some.
func durationOrNone(target *time.Duration) value {
	return value{kindDuration, func(s string) error {
		if d, err := time.ParseDuration(s); err == nil && d < 0 {
			s = "0"
		}
		return duration(target).set(s)
	}}
}

func split(s string) (items []string) {
	for item := range strings.SplitSeq(s, ",") {
		if item = strings.TrimSpace(item); item != "" && !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

func list(target *[]string) value {
	return into("list", target, func(s string) ([]string, error) { return split(s), nil })
}

func urls(target *types.URLs) value {
	return into("urls", target, func(s string) (types.URLs, error) {
		if s == "" {
			return nil, nil
		}
		return types.NewURLs(split(s))
	})
}

func oneOf[T any](target *T, choices map[string]T) value {
	spelled := slices.DeleteFunc(slices.Sorted(maps.Keys(choices)), func(name string) bool { return name == "" || name != strings.ToLower(name) })
	names := strings.Join(spelled, ", ")
	return into(kindText, target, func(s string) (T, error) {
		choice, ok := choices[s]
		if !ok {
			return choice, fmt.Errorf("it must be one of %s", names)
		}
		return choice, nil
	})
}
