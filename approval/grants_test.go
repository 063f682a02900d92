package approval

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/policy"
)

func FuzzAProjectGrantComesBackExactly(f *testing.F) {
	for _, target := range []string{"rm -rf build", "a\nb: c", `"quoted" \ #x`, "\xff\xfe", "é\u202e\x00\x1b\x7f", " lead", "${HOME}", "", "\u0085\u00a0", "😀\U000e0001"} {
		f.Add(target)
	}
	f.Fuzz(func(t *testing.T, target string) {
		path := filepath.Join(t.TempDir(), "grants.yaml")
		verdict := policy.Verdict{Rule: "secrets"}
		grant := GrantFor(policy.Request{Kind: policy.KindFile, Op: policy.OpRead, Path: target}, verdict)
		brief := GrantFor(policy.Request{Kind: policy.KindFile, Op: policy.OpRead, Path: target + "2"}, verdict)
		first, _ := OpenGrants(path)
		if first.Add(Held{grant, policy.FactorMath, Project}) != nil || first.Add(Held{brief, policy.FactorMath, ThisRun}) != nil {
			t.Fatal("cannot add")
		}
		next, err := OpenGrants(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, held := next.Covers(grant, policy.FactorMath); !held {
			t.Errorf("%q was lost: %v", target, next.List())
		}
		if _, held := next.Covers(brief, policy.FactorMath); held {
			t.Error("a grant for one run outlasted it")
		}
	})
}

func TestVersionOneGrantsOpen(t *testing.T) {
	const stored = "version: 1\ngrants:\n- kind: network\n  op: connect\n  target: \"example.com:443\"\n  overrides: \"unknown-hosts\"\n"
	path := filepath.Join(t.TempDir(), "grants.yaml")
	for text, wantErr := range map[string]string{
		stored: "", strings.Replace(stored, "1", "2", 1): "upgrade belay", stored + "  colour: red\n": "colour",
		stored + "  factor: totp\n": "", stored + "  factor: sms\n": "unknown factor",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		grants, err := OpenGrants(path)
		if wantErr != "" {
			if err == nil || !strings.Contains(err.Error(), wantErr) {
				t.Errorf("got %v, want %q", err, wantErr)
			}
			continue
		}
		if err != nil {
			t.Fatal(err)
		}
		if held, _ := grants.Covers(Grant{policy.KindNetwork, policy.OpConnect, "example.com:443", "unknown-hosts"}, policy.FactorConfirm); held.Scope != Project {
			t.Errorf("held: %v", grants.List())
		}
	}
}
