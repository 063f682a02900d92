package dlp

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
)

// goSource calls visit with each text file of Go's own source that is not test data.
func goSource(tb testing.TB, visit func(path string, text []byte)) {
	tb.Helper()
	root, err := exec.Command(sandtest.NeedProgram(tb, "go"), "env", "GOROOT").Output()
	if err != nil {
		tb.Fatal(err)
	}
	err = filepath.WalkDir(strings.TrimSpace(string(root))+"/src/", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata":
			return filepath.SkipDir
		case !entry.Type().IsRegular() || strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, ".pem"):
			return nil
		}
		text, err := os.ReadFile(path)
		if !bytes.Contains(text, []byte{0}) {
			visit(path, text)
		}
		return err
	})
	if err != nil {
		tb.Fatal(err)
	}
}

func TestGoSourceIsLeftAlone(t *testing.T) {
	files := 0
	goSource(t, func(path string, text []byte) {
		files++
		for _, f := range New(policy.DLP{}).Scan(text) {
			if f.Type != policy.DataEmail {
				t.Errorf("%s: %s %s in %.160q", path, f.Type, f.Service, text[max(0, f.start-40):min(len(text), f.end()+20)])
			}
		}
		if sort, passage := Injection(text); sort != "" {
			t.Errorf("%s: injection %s in %q", path, sort, passage)
		}
	})
	if files < 1000 {
		t.Fatalf("read only %d files", files)
	}
}

func BenchmarkScan(b *testing.B) {
	var texts [][]byte
	var size int64
	goSource(b, func(_ string, text []byte) { texts, size = append(texts, text), size+int64(len(text)) })
	for name, scan := range map[string]func([]byte){
		"secrets":   func(text []byte) { New(policy.DLP{}).Redact(text) },
		"injection": func(text []byte) { Injection(text) },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			for b.Loop() {
				for _, text := range texts {
					scan(text)
				}
			}
		})
	}
}
