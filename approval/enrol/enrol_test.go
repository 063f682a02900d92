package enrol

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

func TestNamesAndKeys(t *testing.T) {
	s := In(t.TempDir())
	key, err := s.AddAPIKey("CI.bot_1", Agent)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"", "totp", "CI.bot_1", "-x", "a b", "a\x1bb", "é", "\u212a", strings.Repeat("x", maxName+1)} {
		if _, err := s.AddAPIKey(name, Agent); err == nil {
			t.Errorf("%q was taken", name)
		}
	}
	if _, err := s.AddAPIKey("x", "root"); err == nil {
		t.Error("an unknown role was taken")
	}
	e, err := s.Read()
	found, ok := e.FindAPIKey(key)
	if _, byHash := e.FindAPIKey(found.Hash); err != nil || !ok || byHash || found.Role != Agent || len(e.Names()) != 1 {
		t.Errorf("%+v, %v", e, err)
	}
}

// To take such a file for an empty one would let a factor be added with no proof.
func FuzzAFileThatCannotBeReadIsKept(f *testing.F) {
	for _, text := range []string{"", "null", "{}", `{"version":2}`, `{"version":1,"totp":[]}`, `{"version":1,"keys":[{"id":"!"}]}`, `{"version":1}`} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s := Store{t.TempDir()}
		if err := os.WriteFile(s.path(), data, 0o600); err != nil {
			t.Fatal(err)
		}
		e, err := s.Read()
		if err == nil && e.Version == version && bytes.Contains(data, []byte("1")) {
			return
		}
		_, failure := s.AddAPIKey("x", Admin)
		if now, _ := os.ReadFile(s.path()); err == nil || failure == nil || !bytes.Equal(now, data) {
			t.Errorf("%v, %v, %q", err, failure, now)
		}
	})
}
