//go:build stress

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"belay/internal/sandtest"
)

// The workspace, the store and the log share a small disk, which fills up under the work.
func TestStressFullDisk(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p := newProject(t)
			disk := sandtest.Tmpfs(t, 32<<20)
			p.Dir, p.Env = disk+"/project", append(p.Env, "XDG_STATE_HOME="+disk+"/state")
			workProject(p, seed)
			p.Write(".env", "secret")
			before := pictureOf(p, "tree")
			run := p.Start("run", withPolicy(p, "options: {mass_delete: 0}\n"), "--", "sh")
			run.Send(fmt.Sprintln("stressor work", seed+1000, "&"))
			p.Until("the work", func() bool { return p.Exists("done/5") })
			left := remainsOf(run.child)
			for range 1 + seed%5 {
				// Room that the work frees is taken again.
				for range 10 {
					fillDisk(disk)
					time.Sleep(20 * time.Millisecond)
				}
			}
			run.Send("read line < .env; echo \"got $line.\"\n")
			run.See("got .")
			if seed%2 == 0 {
				must(t, os.Remove(disk+"/filler"))
				run.Send("until sh -c 'echo > again'; do :; done; echo works again\n")
				run.See("works again")
			}
			run.Wait()
			left.wantNone(t)
			sandtest.Resize(t, disk, 128<<20)
			wantNoWorkLost(p, before)
			p.Belay("audit", "verify").Want(0)
		})
	}
}

func fillDisk(disk string) {
	filler, err := os.OpenFile(disk+"/filler", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return
	}
	defer filler.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
}

// The limit of a run under way is lowered to what belay has open and a few more.
func TestStressFewDescriptors(t *testing.T) {
	for spare := range uint64(12) {
		t.Run(fmt.Sprint(spare), func(t *testing.T) {
			p := newProject(t)
			workProject(p, spare)
			p.Write(".env", "made-up-secret")
			p.Write("src/work", "the user's")
			before := pictureOf(p, "tree")
			run := p.Start("run", withPolicy(p, "options: {mass_delete: 0}\n"), "--", "sh")
			run.Send(fmt.Sprintln("stressor work", spare+1000, "&"))
			p.Until("the work", func() bool { return p.Exists("done/5") })
			left := remainsOf(run.child)
			open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", run.PID()))
			must(t, err)
			var limit unix.Rlimit
			must(t, unix.Prlimit(run.PID(), unix.RLIMIT_NOFILE, nil, &limit))
			must(t, unix.Prlimit(run.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(len(open)) - 4 + spare, Max: limit.Max}, nil))
			run.Send(strings.Repeat("cat .env; rm -r src\n", 50) + "echo tried\n")
			run.See("tried")
			must(t, unix.Prlimit(run.PID(), unix.RLIMIT_NOFILE, &limit, nil))
			run.Send("touch again && echo works again\n")
			run.Wait().Want(0).Says("works again").Omits("made-up-secret")
			left.wantNone(t)
			checkpointHolds(p, "src/work", "the user's")
			wantNoWorkLost(p, before)
			p.Belay("audit", "verify").Want(0)
		})
	}
}

// Processes inside take all the descriptors that belay will give, by files and by connections.
func TestStressHoardedDescriptors(t *testing.T) {
	p := onlineProject(t)
	workProject(p, 1)
	p.Write("plain", "")
	p.Write(".env", "made-up-secret")
	before := pictureOf(p, "tree")
	server := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter)
	rules := withPolicy(p, "options: {mass_delete: 0}\nnetwork: [{hosts: [open.test], decision: allow}]\n")
	run := p.Spawn(p.Command("sh", "-c", `ulimit -n 1024; exec "$@"`, "sh", "belay", "run", rules, "--", "sh"))
	run.Send("stressor work 1 & work=$!\n")
	p.Until("the work", func() bool { return p.Exists("done/5") })
	left := remainsOf(run.child)
	run.Send(fmt.Sprintf("stressor hoard open.test:%d & hoard=$!\n", server.Port))
	run.See("hoarding")
	run.See("too-many-connections")
	run.See("as many files open as belay can hold")
	run.Send("read line < .env; echo \"got $line.\"\n")
	run.See("got .")
	for _, pid := range childrenOf(childrenOf(childNamed(run.PID(), "belay-init"))[0]) {
		must(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	run.Send(fmt.Sprintf("until netprobe get http://open.test:%d > again && grep hello again; do :; done\n", server.Port))
	run.See("200 hello")
	run.Wait().Want(0).Omits("too many open files")
	left.wantNone(t)
	wantNoWorkLost(p, before)
	p.Belay("audit", "verify").Want(0)
}

// A user namespace has inotify limits of its own, so the machine's stay as they are.
func TestStressFewWatches(t *testing.T) {
	for name, limit := range map[string]string{"watches": "10 > /proc/sys/user/max_inotify_watches", "instances": "0 > /proc/sys/user/max_inotify_instances"} {
		t.Run(name, func(t *testing.T) {
			const folders = 100
			p := newProject(t)
			workProject(p, 1)
			before := pictureOf(p, "tree")
			save := func(text string) {
				for i := range folders {
					p.Write(fmt.Sprintf("many/%d/%s", i, text), "")
					p.Write(fmt.Sprintf("many/%d/file", i), text+"\n")
				}
			}
			save("first")
			run := p.Spawn(p.Command(sandtest.NeedProgram(t, "unshare"), "--map-current-user", "--keep-caps", "sh", "-ec", "echo "+limit+`; exec "$@"`, "sh",
				"belay", "run", withPolicy(p, "options: {mass_delete: 0}\n"), "--", "sh"))
			run.Send("stressor work 1 &\n")
			for _, text := range []string{"first", "other", "third"} {
				save(text)
				run.Send(fmt.Sprintf("echo %s: $(cat many/*/file | grep -c %[1]s) files\n", text))
				run.See(fmt.Sprintf("%s: %d files", text, folders))
				run.Send(fmt.Sprintf("until [ $(ls -l many/*/ | grep -c %s) = %d ]; do :; done; echo %[1]s listed\n", text, folders))
				run.See(text + " listed")
			}
			run.Wait().Want(0).Says("fs.inotify.max_user_" + name)
			wantNoWorkLost(p, before)
		})
	}
}
