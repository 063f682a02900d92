package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"belay/internal/sandtest"
)

// stepLabels are the labels of the marks after the first.
func stepLabels(t *testing.T, p *project) []string {
	t.Helper()
	var marks []struct{ Label string }
	must(t, json.Unmarshal([]byte(p.Belay("checkpoint", "list", "--json").Want(0).Stdout), &marks))
	var labels []string
	for _, mark := range marks[1:] {
		labels = append(labels, mark.Label)
	}
	return labels
}

func TestWhatMakesAStep(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script string
		want   []string
	}{
		"each command that changes something": {"touch a; ls; cat a; mkdir b; touch /tmp/x", []string{"touch a", "mkdir b"}},
		"a wrapper is not the label": {
			`bash -c "source /dev/null && eval 'touch a b' < /dev/null && pwd -P >| /tmp/cwd"; :`, []string{"touch a b"}},
		"a shell's last command keeps the label": {`bash -c 'cd . && touch a'; :`, []string{"cd . && touch a"}},
		"a trigger in the command's text":        {`sh -c 'touch a b; mv a c; rm b'; :`, []string{"touch a b; mv a c; rm b", "mv a c", "rm b"}},
		"a trigger that comes first":             {`sh -c 'mv Makefile m; touch a'; :`, []string{"mv Makefile m; touch a"}},
		"a build, with triggers of its own":      {`sh -c 'make -s; :'; :`, []string{"make -s; :"}},
		"direct edits between commands":          {"echo 1 >a; touch b; echo 2 >c", []string{"edit a", "touch b", "edit c"}},
		"an agent started from a shell":          {`sh -c './claude; :'; :`, []string{"touch a", "touch b"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			sandtest.NeedProgram(t, "make")
			p.Write("Makefile", "all:\n"+strings.Repeat("\ttouch t.o; mv t.o u.o; cp u.o out; rm u.o\n", 25))
			p.Write("claude", "#!/bin/sh\nsh -c 'touch a'; sh -c 'touch b'; :\n")
			p.Run(c.script).Want(0)
			if got := stepLabels(t, p); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTriggersAreASetting(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/.config/belay/config.yaml", "checkpoints: {triggers: [cp]}\n")
	p.Run(`sh -c 'touch a; mv a b; cp b c'; :`).Want(0)
	if got, want := stepLabels(t, p), []string{"touch a; mv a b; cp b c", "cp b c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
