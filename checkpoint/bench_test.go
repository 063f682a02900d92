package checkpoint_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"belay/checkpoint"
	"belay/internal/sandtest"
)

// BenchmarkApply is the recorder's share of unpacking small files and removing them again.
func BenchmarkApply(b *testing.B) {
	const files = 1000
	r := newRig(b, ".gitignore", "node_modules\n")
	text := strings.Repeat("some line of source code\n", 300)
	r.start()
	for i := 0; b.Loop(); i++ {
		for _, top := range []string{"src", "node_modules"} {
			r.command("unpack", func() {
				for n := range files / 2 {
					name := fmt.Sprintf("%s/lib/%d/%d.js", top, n/20, n)
					r.write(name, "")
					r.write(name, fmt.Sprint(i, name, text))
				}
			})
			r.command("remove", func() { r.remove(top) })
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*files), "ns/file")
}

// BenchmarkStartAfterHistory opens a store with a full timeline and starts a run.
func BenchmarkStartAfterHistory(b *testing.B) {
	r := newRig(b)
	r.start()
	for i := range 1000 {
		r.command("edit", func() { r.write("a", fmt.Sprint(i)) })
	}
	r.end()
	for b.Loop() {
		r.reopen()
		r.start()
	}
}

// BenchmarkBesideShadowGit does the same work with checkpoints and with a git
// repository kept outside the workspace, on copies of Go's source tree.
// BELAY_TEST_COPIES lists the sizes, such as "1 10".
func BenchmarkBesideShadowGit(b *testing.B) {
	sandtest.NeedProgram(b, "git")
	goroot, err := exec.Command(sandtest.NeedProgram(b, "go"), "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	sizes := os.Getenv("BELAY_TEST_COPIES")
	if sizes == "" {
		sizes = "1"
	}
	for copies := range strings.FieldsSeq(sizes) {
		b.Run("copies="+copies, func(b *testing.B) {
			r := newRig(b)
			r.shell(fmt.Sprintf("for i in $(seq %s); do cp -rL '%s/src' $i; done; chmod -R u+w .; sync", copies, strings.TrimSpace(string(goroot))))
			paths, _ := filepath.Glob(r.path("1/net/http/*.go"))
			bench := &shadowBench{rig: r, paths: paths[:10]}
			b.Run("belay/start", bench.start)
			b.Run("belay/mark", bench.mark)
			b.Run("belay/restore", bench.restore)
			b.Run("git/start", bench.gitStart)
			b.Run("git/mark", bench.gitMark)
			b.Run("git/restore", bench.gitRestore)
		})
	}
}

type shadowBench struct {
	*rig
	paths []string
	edits int
}

// edit appends to the ten files, through the recorder if there is one.
func (s *shadowBench) edit() {
	s.edits++
	s.step = checkpoint.Step{ID: uint64(s.edits), Label: "edit"}
	for _, path := range s.paths {
		do := func() error {
			f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
			if err != nil {
				return err
			}
			defer f.Close()
			_, err = fmt.Fprintln(f, "//", s.edits)
			return err
		}
		if s.run == nil {
			s.must(do())
		} else {
			s.must(s.run.Apply(checkpoint.Change{Op: checkpoint.Write, Path: path, Step: s.step}, do))
		}
	}
}

func (s *shadowBench) start(b *testing.B) {
	s.TB = b
	for b.Loop() {
		s.reopen()
		s.rig.start()
	}
}

// mark counts all that ten changes and their mark cost: the edits themselves,
// and keeping each file as it was before and after.
func (s *shadowBench) mark(b *testing.B) {
	s.TB = b
	s.rig.start()
	for b.Loop() {
		s.edit()
		s.must(s.run.Seal())
	}
}

// restore counts opening the store too, as the command line must.
func (s *shadowBench) restore(b *testing.B) {
	s.TB = b
	for b.Loop() {
		b.StopTimer()
		first := s.rig.start()
		s.edit()
		s.end()
		b.StartTimer()
		s.reopen()
		if plan := s.back(first); len(plan.Actions) != len(s.paths) {
			b.Fatalf("restored %d files", len(plan.Actions))
		}
	}
}

func (s *shadowBench) git(commands ...string) {
	s.shell("export GIT_DIR=../shadow GIT_WORK_TREE=.; git -c gc.auto=0 " + strings.Join(commands, "; git -c gc.auto=0 "))
}

// gitStart is slow, so it reports one commit however long the benchmark is.
func (s *shadowBench) gitStart(b *testing.B) {
	s.TB = b
	s.end()
	s.shell("rm -rf ../shadow")
	b.ResetTimer()
	s.git("init -q", "add -A -f", "commit -qm first")
	b.ReportMetric(float64(b.Elapsed().Nanoseconds()), "ns/op")
}

func (s *shadowBench) gitMark(b *testing.B) {
	s.TB = b
	for b.Loop() {
		s.edit()
		s.git("add -A -f", "commit -qm mark")
	}
}

func (s *shadowBench) gitRestore(b *testing.B) {
	s.TB = b
	for b.Loop() {
		b.StopTimer()
		s.edit()
		b.StartTimer()
		s.git("reset -q --hard")
	}
}
