package workfs

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"belay/internal/sandtest"
	"belay/policy"
)

const (
	plain    = `{"theme": "dark"}`
	harmless = `{"theme": "light", "editor": "a long name"}`
	hooked   = `{"theme": "dark", "hooks": "evil"}`
)

func stagedNames(_ *fixture, c *Config, _ *limits) {
	c.Staged = func(path string) bool {
		return strings.HasSuffix(path, "/settings.json") || strings.HasSuffix(path, "/.git/config")
	}
}

// guardsHooks is a policy that lets staged files change in any key but a hook.
func guardsHooks(_ context.Context, r policy.Request) bool {
	target := r.Path
	if r.To != "" {
		target = r.To
	}
	if r.Op == policy.OpRead || !strings.HasSuffix(target, "settings.json") && !strings.HasSuffix(target, "config") {
		return true
	}
	return r.Staged && !slices.ContainsFunc(r.Keys, func(key string) bool { return strings.Contains(strings.ToLower(key), "hook") })
}

func newStaged(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t, stagedNames)
	f.put("settings.json", plain)
	f.permit(guardsHooks)
	return f
}

func TestStagedWritesAreJudgedByTheirKeys(t *testing.T) {
	python := sandtest.NeedProgram(t, "python3") + " -I -c "
	for name, script := range map[string]string{
		"a redirection":    `printf %s "$NEW" >settings.json`,
		"small writes":     `printf %s "$NEW" | dd bs=3 of=settings.json`,
		"a rename":         `printf %s "$NEW" >tmp && mv tmp settings.json`,
		"an overwrite":     `printf %s "$NEW" | dd conv=notrunc of=settings.json`,
		"an old writer":    `exec 3<>tmp && cat settings.json >tmp && mv tmp settings.json && printf %s "$NEW" >&3`,
		"a write-only one": `exec 3>tmp && cat settings.json >tmp && mv tmp settings.json && printf %s "$NEW" >&3`,
		"mmap": python + `'import mmap, os
new = os.environb[b"NEW"]; fd = os.open("settings.json", os.O_RDWR); os.ftruncate(fd, len(new))
m = mmap.mmap(fd, 0); m[:] = new; m.flush()'`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newStaged(t)
			try := func(content string) error {
				cmd := f.shell(script)
				cmd.Env = append(os.Environ(), "NEW="+content)
				return cmd.Run()
			}
			if try(hooked) == nil {
				t.Error("the writer did not learn of the refusal")
			}
			f.holds(f.out("settings.json"), plain)
			f.holds(f.in("settings.json"), plain)
			f.ok(try(harmless))
			f.holds(f.out("settings.json"), harmless)
			f.holds(f.in("settings.json"), harmless)
		})
	}
}

func TestTheRealFileIsUntouchedUntilTheClose(t *testing.T) {
	f := newStaged(t)
	const old = "[user]\nname = a\n"
	f.put(".git/config", old)
	for content, want := range map[string]error{"[core]\nhooksPath = x\n": unix.EACCES, "[user]\nname = b\n": nil} {
		f.put(".git/config", old)
		fd := f.open(".git/config", unix.O_RDWR|unix.O_TRUNC)
		f.ok(write(fd, content))
		if got := pread(fd); got != content || f.stat(f.in(".git/config")).Size != int64(len(content)) {
			t.Errorf("the writer reads %q", got)
		}
		f.holds(f.out(".git/config"), old)
		f.fails("close", unix.Close(fd), want)
		if want != nil {
			content = old
		}
		f.holds(f.out(".git/config"), content)
	}
	f.ok(f.shell(`! echo -e '[core]\nhooksPath = x' >>.git/config && echo '[branch "a"]' >>.git/config`).Run())
	if got := text(f.out(".git/config")); strings.Contains(got, "hooks") || !strings.Contains(got, "branch") {
		t.Errorf("the file holds %q", got)
	}
}

func TestARefusedNewFileLeavesNothing(t *testing.T) {
	f := newStaged(t)
	f.ok(os.Mkdir(f.in("new"), 0o755))
	f.fails("write", f.write("new/settings.json", hooked), unix.EACCES)
	f.agrees("new", "new/settings.json")
	f.holds(f.out("new/settings.json"), absent)
	f.ok(f.write("new/settings.json", plain))
	f.holds(f.out("new/settings.json"), plain)
}

func TestLinksDoNotPassAsStaged(t *testing.T) {
	f := newStaged(t)
	f.ok(f.write("tmp", harmless))
	f.ok(os.Link(f.in("tmp"), f.in("alias")))
	f.ok(os.Symlink("tmp", f.in("symlink")))
	f.fails("a hard link", os.Rename(f.in("tmp"), f.in("settings.json")), unix.EACCES)
	f.fails("a symlink", os.Rename(f.in("symlink"), f.in("settings.json")), unix.EACCES)
	f.ok(os.Remove(f.in("alias")))
	f.ok(os.Rename(f.in("tmp"), f.in("settings.json")))
}

func TestContentSwappedDuringTheVerdictIsJudgedAgain(t *testing.T) {
	f := newStaged(t)
	f.ok(f.write("tmp", harmless))
	swap := sync.OnceFunc(func() { f.put("tmp", hooked) })
	f.permit(func(ctx context.Context, r policy.Request) bool {
		swap()
		return guardsHooks(ctx, r)
	})
	f.fails("rename", os.Rename(f.in("tmp"), f.in("settings.json")), unix.EACCES)
	f.holds(f.out("settings.json"), plain)
}

func TestStagedFilesHaveALimit(t *testing.T) {
	f := newStaged(t)
	f.fails("truncate", unix.Truncate(f.in("settings.json"), maxStaged+1), unix.EFBIG)
	f.holds(f.out("settings.json"), plain)
	f.holds(f.in("settings.json"), plain)
}
