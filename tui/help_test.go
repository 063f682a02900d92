package tui

import (
	"flag"
	"os"
	"strings"
	"testing"

	"belay/tui/keys"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/keys.md")

func TestTheManualHoldsTheKeyTable(t *testing.T) {
	const path, marker = "../docs/keys.md", "go test ./tui -update -->\n"
	page, err := os.ReadFile(path)
	prose, tables, found := strings.Cut(string(page), marker)
	if err != nil || !found {
		t.Fatalf("%s has no marker: %v", path, err)
	}
	want := keysInMarkdown(keyTable())
	if *update {
		if err := os.WriteFile(path, []byte(prose+marker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if tables != want {
		t.Errorf("%s differs from the key table\nhint: go test ./tui -update", path)
	}
}

func TestNoKeyMeansTwoThingsInAPanel(t *testing.T) {
	meaning := map[string]keys.Action{}
	for _, group := range []keys.Group{keys.Menu, keys.List, keys.Feed} {
		for _, k := range group.Keys {
			for _, name := range k.Names {
				if other, taken := meaning[name]; taken && other != k.Action {
					t.Errorf("%s is taken, and %s binds it again", name, group.Title)
				}
				meaning[name] = k.Action
			}
		}
	}
}

// keysInMarkdown renders groups as the tables of docs/keys.md.
func keysInMarkdown(groups []keys.Group) string {
	var out strings.Builder
	for _, g := range groups {
		out.WriteString("\n### " + g.Title + "\n\n" + g.When + "\n\n| Key | Does |\n|---|---|\n")
		for _, k := range g.Keys {
			out.WriteString("| `" + strings.Join(k.Labels(), "` `") + "` | " + k.Help + " |\n")
		}
	}
	return out.String()
}
