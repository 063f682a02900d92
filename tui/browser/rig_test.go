package browser

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"belay/checkpoint"
	"belay/settings"
	"belay/tui/theme"
)

// rig is a browser on a real store, whose background work runs when the test says.
type rig struct {
	*Model
	t        *testing.T
	dir      string
	recorder *checkpoint.Recorder
	steps    uint64
	pending  []tea.Cmd
	closed   bool
}

// gone stands for the content of a file that a step removes.
const gone = "\x00gone"

// newRig starts a run in a workspace with these names and contents.
func newRig(t *testing.T, files ...string) *rig {
	r := &rig{t: t, dir: settings.RealPath(t.TempDir())}
	for i := 0; i < len(files); i += 2 {
		r.write(files[i], files[i+1])
	}
	store, err := checkpoint.Open(checkpoint.Options{
		Dir: settings.RealPath(t.TempDir()), Workspace: r.dir,
		Ignored: func(path string, _ bool) bool { return strings.HasSuffix(path, ".o") },
	})
	r.must(err)
	t.Cleanup(func() { r.must(store.Close()) })
	r.recorder, err = store.Record("run", "run agent")
	r.must(err)
	r.Model = New(store, theme.New(true, colorprofile.TrueColor), Options{})
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(name, content string) {
	path := filepath.Join(r.dir, name)
	r.must(os.MkdirAll(filepath.Dir(path), 0o755))
	r.must(os.WriteFile(path, []byte(content), 0o644))
}

// step records one command of the agent's, which gives these names these contents.
func (r *rig) step(label string, files ...string) {
	r.steps++
	for i := 0; i < len(files); i += 2 {
		c := checkpoint.Change{Op: checkpoint.Write, Path: filepath.Join(r.dir, files[i]), Step: checkpoint.Step{ID: r.steps, Label: label}}
		do := func() error { return os.WriteFile(c.Path, []byte(files[i+1]), 0o644) }
		if _, err := os.Lstat(c.Path); err != nil {
			c.Op = checkpoint.Create
		} else if files[i+1] == gone {
			c.Op, do = checkpoint.Remove, func() error { return os.Remove(c.Path) }
		}
		r.must(r.recorder.Apply(c, do))
	}
}

// open ends the run and shows the browser, with no polling.
func (r *rig) open() *rig {
	r.must(r.recorder.Close())
	r.SetSize(150, 40)
	r.readMarks(func() {})
	r.pending = append(r.pending, r.flush())
	r.settle()
	return r
}

func (r *rig) send(msg tea.Msg) {
	switch msg := msg.(type) {
	case tea.BatchMsg:
		r.pending = append(r.pending, msg...)
	case ClosedMsg:
		r.closed = true
	default:
		if cmd := r.Update(msg); cmd != nil {
			r.pending = append(r.pending, cmd)
		}
		r.View()
	}
}

// finish runs one piece of the background work.
func (r *rig) finish(i int) {
	cmd := r.pending[i]
	r.pending = append(r.pending[:i], r.pending[i+1:]...)
	r.send(cmd())
}

func (r *rig) settle() {
	for len(r.pending) > 0 {
		r.finish(0)
	}
}

func keyNamed(name string) tea.KeyPressMsg {
	if code, ok := map[string]rune{"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "space": tea.KeySpace, "pgdown": tea.KeyPgDown}[name]; ok {
		return tea.KeyPressMsg{Code: code}
	}
	return tea.KeyPressMsg{Code: rune(name[0]), Text: name}
}

// press sends all the keys before any background work has finished, as fast typing does.
func (r *rig) press(names string) *rig {
	for name := range strings.FieldsSeq(names) {
		r.send(keyNamed(name))
	}
	r.settle()
	return r
}

func (r *rig) shows(texts ...string) *rig { r.t.Helper(); return r.check(true, texts) }
func (r *rig) lacks(texts ...string) *rig { r.t.Helper(); return r.check(false, texts) }

func (r *rig) check(want bool, texts []string) *rig {
	r.t.Helper()
	screen := ansi.Strip(r.View())
	for _, text := range texts {
		if strings.Contains(screen, text) != want {
			r.t.Fatalf("on the screen: %q: %v\n%s", text, !want, screen)
		}
	}
	return r
}

// holds wants these names to have these contents.
func (r *rig) holds(files ...string) {
	r.t.Helper()
	for i := 0; i < len(files); i += 2 {
		data, err := os.ReadFile(filepath.Join(r.dir, files[i]))
		if os.IsNotExist(err) {
			data = []byte(gone)
		}
		if string(data) != files[i+1] {
			r.t.Fatalf("%s holds %q, want %q\n%s", files[i], data, files[i+1], ansi.Strip(r.View()))
		}
	}
}
