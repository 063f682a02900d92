package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
)

func checkpointHolds(p *project, name, want string) {
	p.t.Helper()
	if got := p.Read(name); got != want {
		p.t.Fatalf("%s holds %.100q, want %.100q", name, got, want)
	}
}

func checkpointLabels(p *project) (labels []string) {
	for _, mark := range checkpointMarks(p) {
		labels = append(labels, mark.Kind+": "+mark.Label)
	}
	return labels
}

func TestEachCommandThatChangesSomethingGetsAMark(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("a", "a")
	p.Write("build", "#!/bin/sh\nfor i in 1 2 3 4 5 6 7 8 9; do cp a tmp; mv tmp out$i; done\n")
	shell := p.Start("run", "--", "sh")
	shell.Send("ls\nsh -c 'cat a'\n./build\nsh -c 'cp a b; rm b; true'\necho edited > a\n")
	shell.Wait().Want(0)
	want := []string{"run: run sh", "step: ./build", "step: cp a b; rm b; true", "trigger: rm b", "step: edit a"}
	if got := checkpointLabels(p); !slices.Equal(got, want) {
		t.Errorf("marks are %q, want %q", got, want)
	}

	p.Write("~/.config/belay/config.yaml", "version: 1\ncheckpoints:\n  triggers: [touch]\n  dir: ~/elsewhere\n")
	shell = p.Start("run", "--", "sh")
	shell.Send("sh -c 'cp a b; mv b c; touch d; true'\n")
	shell.Wait().Want(0)
	want = []string{"run: run sh", "step: cp a b; mv b c; touch d; true", "trigger: touch d"}
	if got := checkpointLabels(p); !slices.Equal(got, want) {
		t.Errorf("marks are %q, want %q", got, want)
	}
	p.Belay("checkpoint", "list").Says(p.Path("~/elsewhere"))
}

func TestWritesThroughOldDescriptorsAndMappingsCount(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "python3")
	p.Write("opened", "0")
	p.Write("mapped", "0")
	run := p.Start("run", "--", "python3", "-uc", `
import mmap, os, subprocess, sys
opened, mapped = os.open("opened", os.O_RDWR), mmap.mmap(os.open("mapped", os.O_RDWR), 1)
for digit in b"123":
    os.pwrite(opened, bytes([digit]), 0)
    mapped[0] = digit
    if digit == ord("2"):
        subprocess.run(["mkdir", "step"])
    print("wrote", chr(digit))
    sys.stdin.readline()
print("sees", open("opened").read(), open("mapped").read())
`)
	run.See("wrote 1")
	byHand := checkpointJSON[checkpointMark](p, "create").ID
	run.Send("\n")
	run.See("wrote 2")
	run.Send("\n")
	run.See("wrote 3")
	marks := checkpointMarks(p)
	step := marks[slices.IndexFunc(marks, func(m checkpointMark) bool { return m.Label == "mkdir step" })].ID
	for _, each := range [][2]string{{step, "2"}, {byHand, "1"}, {"1", "0"}} {
		p.Belay("checkpoint", "rollback", each[0], "--yes").Want(0)
		checkpointHolds(p, "opened", each[1])
		checkpointHolds(p, "mapped", each[1])
	}
	run.Wait().Want(0).Says("sees 0 0")
	checkpointHolds(p, "mapped", "0")
}

func TestARollbackPausesEveryRunAndRefreshesItsView(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("dir/file", "original\n")
	first := p.Start("run", "--", "sh")
	first.Send("trap 'echo resumed' CONT; echo changed > dir/file; echo x > new; cat dir/file; ls\n")
	first.See("changed\ndir\nnew")
	second := p.Start("run", "--", "sh")
	second.Send("trap 'echo resumed' CONT; mv dir moved; cat moved/file dir/file\n")
	second.See("No such file")

	p.Belay("checkpoint", "rollback", "1", "--yes").Want(0)
	for _, run := range []*process{first, second} {
		run.Send("echo now $(ls) $(cat dir/file) end\n")
		run.Wait().Want(0).Says("now dir original end", "resumed", "a rollback changed 5 paths")
	}
}

func TestAKilledRunCanBeRolledBack(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("a", "original")
	before := checkpointPicture(p)
	run := p.Start("run", "--", "sh", "-c", `i=0; while :; do echo $i >> a; echo $i > $i; i=$((i+1)); [ $i != 50 ] || echo going; done`)
	run.See("going")
	run.Signal(syscall.SIGKILL)
	run.Wait()
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
	if diff := checkpointPicture(p).Differences(before); diff != "" {
		t.Fatal(diff)
	}
}

func TestALinkToOutsideTheWorkspaceIsNotWrittenThrough(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/store/index.js", "shared\n")
	p.Sh("ln ~/store/index.js index.js")
	p.Run("echo patched >> index.js; cat index.js").Want(0).Says("shared\npatched")
	checkpointHolds(p, "~/store/index.js", "shared\n")
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
	checkpointHolds(p, "index.js", "shared\n")
}

func TestAChangeToAFileTooLargeToKeepAsks(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	huge := strings.Repeat("x", 5000)
	p.Write("huge", huge)
	p.Write("~/.config/belay/config.yaml", "version: 1\ncheckpoints: {max_file: 4KB}\n")
	p.Run("echo gone > huge").Says(`rule "too-large-to-keep"`, "4.9 KiB")
	checkpointHolds(p, "huge", huge)
	if e := eventOf(t, p, policy.KindFile, "huge"); e.Decision != policy.Deny {
		t.Errorf("the event is %+v", e)
	}

	// A rollback does not wait for the prompt, which holds a lock in the kernel.
	s := p.Screen("run", "--", "sh", "-c", "echo x > new; echo gone > huge; read line")
	s.See("too-large-to-keep")
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(0).Says("remove   new")
	s.Signal(syscall.SIGTERM)
	s.Wait()
	checkpointHolds(p, "huge", huge)

	s = p.Screen("run", "--", "sh", "-c", "echo gone > huge")
	s.See("Allow? y/n")
	s.Enter("y")
	s.Wait().Want(0)
	checkpointHolds(p, "huge", "gone\n")
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(1).Says("were not kept")
}

func TestAFullStoreRefusesTheWriteAndSaysSo(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/.config/belay/config.yaml", "version: 1\ncheckpoints: {max_size: 200KB}\n")
	p.Sh("for f in a b; do head -c 120000 /dev/urandom > $f; done")
	before := checkpointPicture(p)
	p.Run("echo > a; echo > b").Says("No space left", "the checkpoint store is full", "max_size")
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(0).Says("restore  a").Omits("restore  b")
	if diff := checkpointPicture(p).Differences(before); diff != "" {
		t.Fatal(diff)
	}
}

func TestTheCommandLineAsksAboutConflictsOnATerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("one", "old\n")
	p.Write("two", "old\n")
	p.Run("echo agent > one; echo agent > two").Want(0)
	p.Write("one", "user \x1b[31m\n")
	p.Write("two", "user\n")

	s := p.Screen("checkpoint", "rollback", "last")
	s.See("conflict in one", `-user \x1b[31m`, "+old", "[M/r]")
	s.Enter("")
	s.See("conflict in two")
	s.Enter("r")
	s.See("Change 1 path? [y/N]")
	s.Enter("y")
	s.Wait().Want(0)
	checkpointHolds(p, "one", "user \x1b[31m\n")
	checkpointHolds(p, "two", "old\n")

	s = p.Screen("checkpoint", "create")
	s.Wait().Want(0).Says("snapshot of 2 paths")
	if !strings.Contains(s.Raw(), "] 1/2 files") {
		t.Errorf("no progress bar in %q", s.Raw())
	}
}
