package words

import (
	"testing"

	"belay/policy"
)

func TestWords(t *testing.T) {
	p := Places{Workspace: "/home/a/app", Home: "/home/a"}
	for _, c := range [][2]string{
		{p.Path("/home/a/app/.env"), ".env"},
		{p.Path("/home/a/app2/x"), "~/app2/x"},
		{p.Path("/home/ab/x"), "/home/ab/x"},
		{p.Path("/home/a/app/~/.ssh"), "./~/.ssh"},
		{p.Path("/home/a/app/a\nb"), `a\nb`},
		{p.Target(policy.KindFile, policy.OpRename, "/home/a/app/x -> /home/a/y"), "x → ~/y"},
		{Verb(policy.KindCommand, policy.OpDelete), "mass deletion by"},
		{Bytes(999), "999B"},
		{Bytes(1023 << 10), "1.0M"},
		{Bytes(1<<63 - 1), "8.0E"},
		{Number(12_345), "12k"},
		{Number(999_600), "1.0M"},
		{Join("", "a", "", "b"), "a · b"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
