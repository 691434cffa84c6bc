package main

import (
	"fmt"
	"strings"
	"testing"
)

// status gives what `keelson status` prints, and its error.
func status(t *testing.T, args ...string) func() string {
	return func() string {
		var out strings.Builder
		cmd := commandFor("keelson")
		cmd.SetArgs(append([]string{"status"}, args...))
		cmd.SetOut(&out)
		err := cmd.ExecuteContext(t.Context())
		return fmt.Sprint(out.String(), "error: ", err)
	}
}

func TestStatusOfAStore(t *testing.T) {
	members, urls := startMembers(t, []string{"a", "b", "c"})
	awaitText(t, status(t, "--endpoints", urls[0]), "\na ", "\nb ", "\nc ", "leader", "Healthy.\nerror: <nil>")
	awaitText(t, status(t, "--endpoints", urls[0], "-o", "json"), `"healthy": true`, `"problems": []`, `"name": "c"`)

	kill(members[2].Cmd)
	awaitText(t, status(t, "--endpoints", strings.Join(urls, ",")), "leader", "Problem: member c doesn't answer", "connection refused\nerror: not healthy")
	kill(members[1].Cmd)
	awaitText(t, status(t, "--endpoints", urls[0]), "member a knows no leader", "member b doesn't answer", "error: not healthy")

	kill(members[0].Cmd)
	awaitText(t, status(t, "--endpoints", urls[0], "-o", "json"), `"healthy": false`, "connection refused", "error: not healthy")
}
