package checkpoint_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"belay/checkpoint"
	"belay/internal/churn"
	"belay/internal/sandtest"
	"belay/repo"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		playRole(role)
	}
	sandtest.Main(m)
}

// rig is a workspace, its store and a run that records what its methods do.
type rig struct {
	testing.TB
	dir     string
	options checkpoint.Options
	store   *checkpoint.Store
	run     *checkpoint.Recorder
	step    checkpoint.Step
	runs    int
	large   int64
	notices []string
}

func newRig(t testing.TB, files ...string) *rig {
	t.Helper()
	root := t.TempDir()
	r := rigAt(t, filepath.Join(root, "work"), filepath.Join(root, "store"))
	t.Cleanup(func() { unlockAll(root) })
	for pair := range slices.Chunk(files, 2) {
		r.userWrites(pair[0], pair[1])
	}
	return r
}

func rigAt(t testing.TB, dir, store string) *rig {
	t.Helper()
	r := &rig{TB: t, dir: dir}
	r.must(os.MkdirAll(dir, 0o755))
	r.options = checkpoint.Options{
		Dir: store, Workspace: dir, Ignored: repo.Open(dir).Ignored,
		Hold:   func(string) (func() error, error) { return func() error { return nil }, nil },
		Notice: func(text string) { r.notices = append(r.notices, text) },
	}
	r.reopen()
	t.Cleanup(r.close)
	return r
}

func unlockAll(root string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
}

func (r *rig) must(err error) {
	if err != nil {
		r.Helper()
		r.Fatal(err)
	}
}

func (r *rig) close() {
	r.end()
	if r.store != nil {
		r.must(r.store.Close())
		r.store = nil
	}
}

func (r *rig) reopen() {
	r.Helper()
	r.close()
	var err error
	r.store, err = checkpoint.Open(r.options)
	if r.must(err); r.large > 0 {
		r.store.SetLarge(r.large)
	}
}

func (r *rig) limit(limits checkpoint.Limits) {
	r.options.Limits = limits
	r.reopen()
}

// start begins a run and returns its first mark.
func (r *rig) start() uint64 {
	r.Helper()
	r.end()
	r.runs++
	var err error
	r.run, err = r.store.Record(fmt.Sprintf("run-%p-%d", r, r.runs), "start")
	r.must(err)
	r.step = checkpoint.Step{}
	return r.run.First()
}

func (r *rig) end() {
	if r.run != nil {
		r.Helper()
		r.must(r.run.Close())
		r.run = nil
	}
}

// command starts a step, runs its changes and returns its mark.
func (r *rig) command(label string, changes func()) uint64 {
	r.Helper()
	r.step = checkpoint.Step{ID: r.step.ID + 1, Label: label}
	changes()
	r.must(r.run.Seal())
	id, err := r.store.Latest()
	r.must(err)
	return id
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) try(op checkpoint.Op, name, to string, do func(path, to string) error) error {
	c := checkpoint.Change{Op: op, Path: r.path(name), Step: r.step}
	if to != "" {
		c.To = r.path(to)
	}
	return r.run.Apply(c, func() error { return do(c.Path, c.To) })
}

func (r *rig) tryWrite(name, text string) error {
	op := checkpoint.Write
	if _, err := os.Lstat(r.path(name)); err != nil {
		op = checkpoint.Create
	}
	return r.try(op, name, "", func(path, _ string) error { return os.WriteFile(path, []byte(text), 0o644) })
}

func (r *rig) write(name, text string) {
	r.Helper()
	r.mkdir(filepath.Dir(name))
	r.must(r.tryWrite(name, text))
}

func (r *rig) mkdir(name string) {
	r.Helper()
	if _, err := os.Lstat(r.path(name)); err != nil {
		r.mkdir(filepath.Dir(name))
		r.must(r.try(checkpoint.Create, name, "", func(path, _ string) error { return os.Mkdir(path, 0o755) }))
	}
}

func (r *rig) remove(name string) {
	r.Helper()
	if info, err := os.Lstat(r.path(name)); err == nil && info.IsDir() {
		entries, _ := os.ReadDir(r.path(name))
		for _, entry := range entries {
			r.remove(name + "/" + entry.Name())
		}
	}
	r.must(r.try(checkpoint.Remove, name, "", func(path, _ string) error { return os.Remove(path) }))
}

func (r *rig) rename(from, to string) {
	r.Helper()
	r.must(r.try(checkpoint.Rename, from, to, syscall.Rename))
}

func (r *rig) link(from, to string) {
	r.Helper()
	r.must(r.try(checkpoint.Link, from, to, os.Link))
}

func (r *rig) symlink(name, target string) {
	r.Helper()
	r.must(r.try(checkpoint.Create, name, "", func(path, _ string) error { return os.Symlink(target, path) }))
}

func (r *rig) chmod(name string, mode fs.FileMode) {
	r.Helper()
	r.must(r.try(checkpoint.Attr, name, "", func(path, _ string) error { return os.Chmod(path, mode) }))
}

// userWrites changes a file behind the recorder's back.
func (r *rig) userWrites(name, text string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	r.must(os.WriteFile(r.path(name), []byte(text), 0o644))
}

func (r *rig) shell(script string) string {
	r.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = r.dir
	cmd.Env = append(os.Environ(), "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (r *rig) rollback(request checkpoint.Request) *checkpoint.Plan {
	r.Helper()
	plan, err := r.store.Rollback(request)
	r.must(err)
	return plan
}

func (r *rig) back(mark uint64) *checkpoint.Plan {
	r.Helper()
	return r.rollback(checkpoint.Request{Mark: mark})
}

func (r *rig) labels() string {
	r.Helper()
	marks, err := r.store.Marks()
	r.must(err)
	var labels []string
	for _, m := range marks {
		labels = append(labels, m.Label)
	}
	return strings.Join(labels, ", ")
}

func (r *rig) holds(name, want string) {
	r.Helper()
	if got, err := os.ReadFile(r.path(name)); err != nil || string(got) != want {
		r.Fatalf("%s holds %.200q (%v), want %.200q", name, got, err, want)
	}
}

func (r *rig) lacks(name string) {
	r.Helper()
	if _, err := os.Lstat(r.path(name)); !errors.Is(err, fs.ErrNotExist) {
		r.Fatalf("%s is there (%v)", name, err)
	}
}

func (r *rig) sound() {
	r.Helper()
	found, err := r.store.Verify(r.Context())
	if r.must(err); len(found.Damage) > 0 {
		r.Fatalf("the store is damaged: %+v", found.Damage)
	}
}

func (r *rig) picture() churn.Picture {
	r.Helper()
	p, err := churn.Take(r.dir)
	r.must(err)
	return p
}

func (r *rig) looks(want churn.Picture) {
	r.Helper()
	if diff := r.picture().Differences(want); diff != "" {
		r.Fatalf("the workspace differs:\n%s", diff)
	}
}

func wantError(t testing.TB, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v, want an error with %q", err, text)
		}
	}
}
