package differ

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// An aspect is one of the things that are compared. Each is judged only where those before it agree.
type aspect string

const (
	verdict  aspect = "verdict"
	causes   aspect = "field paths and cause types"
	messages aspect = "messages"
	objects  aspect = "objects"
	managers aspect = "managedFields"
	tables   aspect = "tables"
	warnings aspect = "warnings"
)

var aspects = []aspect{verdict, causes, messages, objects, managers, tables, warnings}

// compare returns the differences for each aspect that applies: "-" is the reference, and "+" Keelson.
func compare(pl *plan, p probe, want, got answer) map[aspect][]string {
	if want.Code >= 300 && bytes.Equal(want.Body, got.Body) {
		return map[aspect][]string{verdict: nil, causes: nil, messages: nil}
	}
	wantBody, gotBody := decode[object](want.Body), decode[object](got.Body)
	if want.Code != got.Code {
		return map[aspect][]string{verdict: lacking(
			append([]string{fmt.Sprint(want.Code)}, complaints(wantBody, true)...),
			append([]string{fmt.Sprint(got.Code)}, complaints(gotBody, true)...))}
	}
	found := map[aspect][]string{verdict: nil}
	if want.Code >= 300 {
		found[causes] = lacking(complaints(wantBody, false), complaints(gotBody, false))
		wording := lacking(complaints(wantBody, true), complaints(gotBody, true))
		if found[causes] == nil {
			found[messages] = wording
		} else {
			found[causes] = append(wording, found[causes]...)
		}
		return found
	}
	found[warnings] = lacking(want.Warnings, got.Warnings)
	switch p.step {
	case "table":
		found[tables] = tableDifferences(want.Body, got.Body)
	case "select":
		count := func(list object) int { items, _ := list["items"].([]any); return len(items) }
		found[objects] = differences("/items", count(wantBody), count(gotBody))
	default:
		wantOwners, gotOwners := takeOwnWork(pl, wantBody), takeOwnWork(pl, gotBody)
		found[managers] = differences("", wantOwners, gotOwners)
		found[objects] = differences("", wantBody, gotBody)
		if bytes.Contains(want.Table, []byte(`"kind":"Table"`)) { // Some subresources have none.
			found[tables] = tableDifferences(want.Table, got.Table)
		}
	}
	return found
}

func tableDifferences(want, got []byte) []string {
	return differences("", steadyTable(want), steadyTable(got))
}

// steadyTable blanks what a server picks for itself, and whether it has established a CRD yet.
func steadyTable(table []byte) object {
	blanked := decode[object](drawnInCell.ReplaceAll(table, []byte("*")))
	if text(blanked, "/columnDefinitions/7/name") == "Established" {
		return change{"/rows/0/cells/7": "*"}.on(blanked)
	}
	return blanked
}

// takeOwnWork is takeManagers, and removes what a server has written by itself.
func takeOwnWork(pl *plan, obj object) (owners object) {
	owners = takeManagers(obj)
	if pl.tended() {
		maps.DeleteFunc(owners, func(name string, _ any) bool {
			return !strings.HasPrefix(name, "differ") && !strings.HasPrefix(name, "applier")
		})
		obj["status"] = nil
	}
	return owners
}

// takeManagers removes an object's managedFields, and returns them by owner, since their order goes by the clock.
func takeManagers(obj object) object {
	entries, _ := lookUp(obj, "/metadata/managedFields").([]any)
	owned := object{}
	for _, entry := range entries {
		owned[text(entry, "/manager")+text(entry, "/operation")+text(entry, "/subresource")] = entry
	}
	metadata, _ := obj["metadata"].(object)
	delete(metadata, "managedFields")
	return owned
}

var (
	// echo is the value in a message, which the reference prints in its internal form, and Keelson cuts short.
	echo = regexp.MustCompile(`(?s)^(\w+ value): (?:"(?:[^"\\]|\\.)*"|[{\[].*[}\]]|null|[-\w.]+)(: |$)`)
	// internals are what a message tells of a server's own code: storage keys, and the paths of Go's fields.
	internals = regexp.MustCompile(`StorageError: .*AdditionalErrorMsg: |Go struct field \S+`)
	// chance is what differs from one run to the next: UIDs, times, ages and credentials.
	chance = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|\d{4}-\d\d-\d\dT[\d:.]+Z|^(\d+[smhdy])+$|\b(\d+[smhdy])+ ago\b|X509SHA256=\w+`)
	// drawn are the places of values that each server picks for itself.
	drawn = regexp.MustCompile(`/(resourceVersion|clusterIP|clusterIPs/\d|nodePort|healthCheckNodePort)$`)
	// drawnInCell are the cluster IPs and node ports in a table.
	drawnInCell = regexp.MustCompile(`\b10\.(9[6-9]|1[01]\d)\.\d+\.\d+|:3\d{4}/`)
	// generated is a name made from the prefix that the tests use.
	generated = regexp.MustCompile(`^(a+-?|A_|kube-api-access-)[a-z0-9]{5}$`)
)

func complaints(status object, worded bool) (lines []string) {
	if status["kind"] != "Status" {
		return nil
	}
	list, _ := lookUp(status, "/details/causes").([]any)
	for _, cause := range list {
		line := text(cause, "/field") + " " + text(cause, "/reason")
		if worded {
			message, _, _ := strings.Cut(text(cause, "/message"), "\n") // A diff of Go values may follow.
			line += fmt.Sprintf(" %.900s", echo.ReplaceAllString(message, "$1$2"))
		}
		lines = append(lines, line)
	}
	if len(list) == 0 && worded {
		return []string{fmt.Sprintf("%.900s", internals.ReplaceAllString(text(status, "/message"), ""))}
	}
	return append(lines, text(status, "/reason"))
}

// lacking compares two sets of lines.
func lacking(want, got []string) (found []string) {
	only := func(sign string, these, others []string) {
		for _, line := range these {
			if !slices.Contains(others, line) && !slices.ContainsFunc(others, func(other string) bool { return alike(line, other) }) {
				found = append(found, sign+line)
			}
		}
	}
	only("-", want, got)
	only("+", got, want)
	return slices.Compact(found)
}

func alike(a, b string) bool {
	return chance.ReplaceAllString(a, "*") == chance.ReplaceAllString(b, "*") || generated.MatchString(a) && generated.MatchString(b)
}

func differences(at string, want, got any) (found []string) {
	if reflect.DeepEqual(want, got) {
		return nil
	}
	switch want := want.(type) {
	case object:
		if got, ok := got.(object); ok {
			for _, name := range slices.Sorted(maps.Keys(merged(want, got))) {
				found = append(found, differences(at+"/"+name, member(want, name), member(got, name))...)
			}
			return found
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			for i := range want {
				found = append(found, differences(fmt.Sprint(at, "/", i), want[i], got[i])...)
			}
			return found
		}
	case string:
		if got, ok := got.(string); ok && (alike(want, got) || drawn.MatchString(at) && want != "None" && got != "None") {
			return nil
		}
	case int64:
		if _, ok := got.(int64); ok && drawn.MatchString(at) {
			return nil
		}
	}
	show := func(value any) string {
		return cmp.Or(strings.TrimSuffix(string(encode(value)), "[null,null]"), "absent")
	}
	return []string{"-" + at + " " + show(want), "+" + at + " " + show(got)}
}

// member tells a field that is absent from one that is null.
func member(fields object, name string) any {
	if value, ok := fields[name]; ok {
		return value
	}
	return [2]any{}
}
