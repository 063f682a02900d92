package keys

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"belay/internal/sandtest"
	"belay/settings"
)

func TestMain(m *testing.M) { sandtest.Main(m) }

// madeUp is the key that a test puts where belay only reads it.
const madeUp = "5b1e7c0d94a2f3685b1e7c0d94a2f368-made-up"

// subject is a provider, ready for use.
type subject struct {
	source settings.AuditKey
	// makes says that belay makes the key, and bare that it keeps it unwrapped.
	makes, bare bool
	// failures each take the key out of reach, in a way that lasts until their test ends.
	failures map[string]func(t *testing.T, o *Options)
}

// conform is the suite that every provider passes.
func conform(t *testing.T, setUp func(t *testing.T) subject) {
	sandtest.Need(t)
	t.Setenv("HOME", t.TempDir())
	s := setUp(t)
	dir := t.TempDir()
	o := Options{Source: s.source, StateDir: dir, LogDir: filepath.Join(dir, "log")}

	if _, err := Load(t.Context(), o); s.makes != errors.Is(err, ErrMissing) || len(stored(t, dir)) > 0 {
		t.Fatalf("with no leave to make a key: %v", err)
	}
	o.Create = true
	key := firstLoads(t, o)
	files := stored(t, dir)
	if s.makes == (string(key) == madeUp) || len(key) < minLength || s.makes != (len(files) > 0) {
		t.Fatalf("the key is %q, and the disk has %q", key, files)
	}
	if bytes.Contains(files, key) != s.bare || bytes.Contains(files, base64.RawStdEncoding.AppendEncode(nil, key[:30])) {
		t.Errorf("the disk has %q", files)
	}
	if s.makes {
		if other, err := Load(t.Context(), Options{Source: s.source, StateDir: t.TempDir(), LogDir: t.TempDir(), Create: true}); err != nil || bytes.Equal(other, key) {
			t.Errorf("another log got %q, %v", other, err)
		}
	}
	for name, fail := range s.failures {
		t.Run(name, func(t *testing.T) {
			broken := o
			fail(t, &broken)
			got, err := Load(t.Context(), broken)
			if err == nil || got != nil || !strings.Contains(err.Error(), "\nhint: ") || strings.Contains(err.Error(), string(key)) {
				t.Errorf("got %q, %v", got, err)
			}
			t.Log(err)
		})
	}
	o.Create = false
	if again, err := Load(t.Context(), o); err != nil || !bytes.Equal(again, key) || !bytes.Equal(stored(t, dir), files) {
		t.Errorf("the key was %q, and is %q: %v", key, again, err)
	}
}

// firstLoads starts several runs at once, which must agree.
func firstLoads(t *testing.T, o Options) []byte {
	var group sync.WaitGroup
	var keys [3][]byte
	var errs [3]error
	for i := range keys {
		group.Go(func() { keys[i], errs[i] = Load(t.Context(), o) })
	}
	group.Wait()
	if err := errors.Join(errs[:]...); err != nil || !bytes.Equal(keys[0], keys[1]) || !bytes.Equal(keys[0], keys[2]) {
		t.Fatalf("%q, %v", keys, err)
	}
	return keys[0]
}

// stored is the content of every file in a folder, each of which must be its owner's alone.
func stored(t *testing.T, dir string) (all []byte) {
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if info, err := entry.Info(); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
		text, err := os.ReadFile(path)
		all = append(all, text...)
		return err
	}))
	return all
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func file(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

type failures = map[string]func(*testing.T, *Options)

func setting(name, value string) func(*testing.T, *Options) {
	return func(t *testing.T, _ *Options) { t.Setenv(name, value) }
}

// changed is a copy of a provider's settings.
func changed[T any](s *T, change func(*T)) *T {
	c := *s
	change(&c)
	return &c
}

func damagedEnvelope(t *testing.T, o *Options) {
	text, err := os.ReadFile(filepath.Join(o.LogDir, wrappedFile))
	must(t, err)
	at := len(text) - 12
	text[at] = map[bool]byte{true: 'B', false: 'A'}[text[at] == 'A']
	o.LogDir = filepath.Dir(file(t, wrappedFile, string(text)))
}

func TestLocalFile(t *testing.T) {
	conform(t, func(*testing.T) subject {
		return subject{makes: true, bare: true, failures: failures{
			"cut short": func(t *testing.T, o *Options) { o.StateDir = filepath.Dir(file(t, localFile, "5b1e")) },
			"open to others": func(t *testing.T, o *Options) {
				path := file(t, localFile, madeUp)
				o.StateDir = filepath.Dir(path)
				must(t, os.Chmod(path, 0o644))
			},
			"an empty variable": setting(Variable, ""),
		}}
	})
}

func TestVariable(t *testing.T) {
	conform(t, func(t *testing.T) subject {
		source := settings.AuditKey{Env: "SEAL"}
		t.Setenv("SEAL", madeUp+"\r\n")
		if Withdraw(source); os.Getenv("SEAL") != "" {
			t.Error("the variable is still set")
		}
		return subject{source: source, failures: failures{
			"short": setting("SEAL", "hunter2"),
			"unset": func(_ *testing.T, o *Options) { o.Source.Env = "NO_SEAL" },
		}}
	})
}
