package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/must"
)

func helpOf(program string, args ...string) string {
	var out strings.Builder
	cmd := commandFor(program)
	cmd.SetArgs(append(args, "--help"))
	cmd.SetOut(&out)
	must.Do(cmd.Execute())
	return out.String()
}

func TestHelpEndsInAnExample(t *testing.T) {
	ending := regexp.MustCompile(`\nExamples?:\n(  .*\n)+$`)
	for program := range links {
		var visit func(cmd *cobra.Command)
		visit = func(cmd *cobra.Command) {
			if help := helpOf(program, strings.Fields(cmd.CommandPath())[1:]...); !cmd.Hidden && !ending.MatchString(help) {
				t.Errorf("the help of %s ends in:\n%s", cmd.CommandPath(), help[max(0, len(help)-200):])
			}
			for _, sub := range cmd.Commands() {
				visit(sub)
			}
		}
		visit(commandFor(program))
	}
}

func pages() map[string]string {
	texts := map[string]string{}
	for _, path := range append(must.Get(filepath.Glob("../../docs/*.md")), "../../README.md") {
		texts[path] = string(must.Get(os.ReadFile(path)))
	}
	return texts
}

// compat/manual runs the pages. This covers, too, the commands that need a cluster.
func TestTheManualShowsOnlyCommandsAndFlagsThatExist(t *testing.T) {
	commands, flags := regexp.MustCompile("(?m)(?:^ *|`|\\()keelson((?: [a-z]+)+)([^`|#)\n]*)"), regexp.MustCompile(` (--[a-z-]+)`)
	seen := 0
	for path, text := range pages() {
		for _, shown := range commands.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
			seen++
			cmd, rest, err := commandFor("keelson").Find(strings.Fields(shown[1]))
			if err != nil || cmd.HasSubCommands() && len(rest) > 0 {
				t.Errorf("%s shows keelson%s, which is no command", path, shown[1])
				continue
			}
			help := helpOf("keelson", strings.Fields(cmd.CommandPath())[1:]...)
			own, _, _ := strings.Cut(shown[2], " -- ") // What follows is another program's.
			for _, flag := range flags.FindAllStringSubmatch(own, -1) {
				if !slices.Contains(strings.Fields(help), flag[1]) {
					t.Errorf("%s shows %s %s, which its help lacks", path, cmd.CommandPath(), flag[1])
				}
			}
		}
	}
	if seen == 0 {
		t.Error("the manual shows no command")
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	links, headings, marks := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	texts := pages()
	for path, text := range texts {
		if name := strings.TrimPrefix(path, "../../"); name != "README.md" && !strings.Contains(texts["../../README.md"], "("+name) {
			t.Errorf("the README doesn't list %s", name)
		}
		for _, link := range links.FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(target)
			if err != nil || link[2] != "" && !slices.ContainsFunc(headings.FindAllStringSubmatch(texts[target], -1), func(heading []string) bool {
				return link[2] == strings.ReplaceAll(marks.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
			}) {
				t.Errorf("%s has a link that leads nowhere: %s", path, link[0])
			}
		}
	}
}
