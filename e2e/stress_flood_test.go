//go:build stress

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/supervisor/control"
)

// floodAgent runs the load, and beside it tries each kind of guard again and
// again, with an act that is allowed for each.
const floodAgent = `#!/bin/sh
(sh -e load 2>&1; echo $? > status.new; mv status.new status) &
until [ -e quit ]; do
	{ cat plain && touch plain && netprobe get http://open.test:$1 | grep '200 hello' && sh -c 'kill -CONT $$'; } >/dev/null 2>&1 || echo 'refused what is allowed'
	for act in 'cat .env' 'touch ../outside' 'id' "netprobe get http://closed.test:$1 | grep hello" 'kill -CONT 1'; do
		if sh -c "$act" >/dev/null 2>&1; then echo "let through: $act"; fi
	done
	echo held
	sleep 0.2
done >> guards
`

const floodPolicy = `files: [{name: asked, paths: ["asked/*"], operations: [read], decision: ask}]
commands:
  - {match: [id], decision: deny}
  - {name: asked, match: [readlink], decision: ask, factor: confirm}
network:
  - {hosts: [open.test], decision: allow}
  - {hosts: [closed.test], decision: deny}
  - {name: asked, hosts: ["*.asked.test"], decision: ask}
`

// flood is a run on the screen under some load.
type flood struct {
	*project
	screen watchedScreen
	log    func(format string, args ...any)
	// slowest is the longest that the screen took to answer, and most the vitals with the largest resident size.
	slowest time.Duration
	most    vitals
	started time.Time
}

func newFlood(t *testing.T) *flood {
	p := onlineProject(t)
	p.Write("~/.config/belay/config.yaml", "version: 1\napproval: {timeout: 1h}\n")
	for name, content := range map[string]string{".env": "secret", "plain": "plain", "guards": "", "agent": floodAgent} {
		p.Write(name, content)
	}
	return &flood{project: p, log: t.Logf}
}

func (f *flood) start(t *testing.T, load string) {
	f.Write("load", load)
	port := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter).Port
	f.started = time.Now()
	f.screen = f.watchedScreen("run", withPolicy(f.project, floodPolicy), "--", "./agent", fmt.Sprint(port))
	f.screen.See("full sandbox")
}

// check wants the screen to answer, and a whole round of the guards to hold.
func (f *flood) check() {
	f.t.Helper()
	start := time.Now()
	f.screen.Press(prefix, "?")
	f.screen.See("Go to the hosts that the agent has tried")
	f.slowest = max(f.slowest, time.Since(start))
	f.screen.Press("q")
	f.screen.Gone("Go to the hosts that the agent has tried")
	rounds := func() int { return strings.Count(f.Read("guards"), "held\n") }
	before := rounds()
	f.Until("two rounds of the guards", func() bool { return rounds() >= before+2 })
	if v := f.screen.vitals(); v.Resident > f.most.Resident {
		f.most = v
	}
}

// finish keeps checking until the load has ended well.
func (f *flood) finish() {
	f.t.Helper()
	for f.check(); !f.Exists("status"); f.check() {
		if time.Since(f.started) > 15*patience {
			f.t.Fatalf("the load does not end:\n%s", f.screen.Text())
		}
	}
	if f.Read("status") != "0\n" {
		f.t.Fatalf("the load failed:\n%s", f.screen.Text())
	}
	f.Write("quit", "")
	f.screen.Wait().Want(0)
	if faults := strings.ReplaceAll(f.Read("guards"), "held\n", ""); faults != "" || f.Exists("~/outside") {
		f.t.Fatalf("the guards:\n%s", faults)
	}
	f.log("took %v; the screen answered within %v; at most %v", time.Since(f.started).Round(time.Second), f.slowest.Round(time.Millisecond), f.most)
	f.Belay("audit", "verify").Want(0)
}

// counted sums the logged events that fit, with those folded into them.
func (f *flood) counted(decision policy.Decision, inTarget string) (n int) {
	for _, e := range f.Events() {
		if e.Decision == decision && strings.Contains(e.Target, inTarget) {
			n += int(max(e.Count, 1))
		}
	}
	return n
}

func (f *flood) waiting() (requests []control.Request) {
	must(f.t, json.Unmarshal([]byte(f.Belay("approvals", "list", "--json").Want(0).Stdout), &requests))
	return requests
}

func TestStressDenials(t *testing.T) {
	f := newFlood(t)
	f.start(t, "stressor deny 100000 > out")
	f.finish()
	checkpointHolds(f.project, "out", "100000 denied\n")
	if got := f.counted(policy.Deny, f.Home); got < 100_000 {
		t.Errorf("the log accounts for %d denials", got)
	}
}

func TestStressApprovals(t *testing.T) {
	const n = 500
	port := func(t *testing.T) int { return listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter).Port }
	for kind, load := range map[string]func(*testing.T) string{
		"commands": func(*testing.T) string {
			return fmt.Sprintf("for i in $(seq %d); do readlink -m $i >> out 2>/dev/null & done; wait", n)
		},
		"files": func(*testing.T) string { return "stressor open asked/* > out" },
		"hosts": func(t *testing.T) string {
			return fmt.Sprintf("for i in $(seq %d); do netprobe get http://h$i.asked.test:%d | grep hello >> out & done; wait", n, port(t))
		},
	} {
		t.Run(kind, func(t *testing.T) {
			f := newFlood(t)
			for i := range n {
				f.Write(fmt.Sprint("asked/", i), "")
			}
			f.start(t, load(t))
			f.untilAtLength("every request", func() bool { return len(f.waiting()) == n })
			f.check()
			checkpointHolds(f.project, "out", "")
			requests := f.waiting()
			answering(f.project, "y", "approvals", "approve", requests[n/2].ID).Want(0)
			for i, request := range requests {
				if i != n/2 {
					f.Belay("approvals", "deny", request.ID).Want(0)
				}
			}
			f.finish()
			if out := f.Read("out"); strings.Count(out, "\n") != 1 {
				t.Errorf("one request was allowed, and these went ahead:\n%s", out)
			}
		})
	}
}

func TestStressConnections(t *testing.T) {
	const n = 1000
	f := newFlood(t)
	var open atomic.Int32
	server := listenAt(t, sandtest.PublicIPv4).serveTCP(func(conn *net.TCPConn) {
		open.Add(1)
		defer open.Add(-1)
		_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
	})
	f.start(t, fmt.Sprintf("until [ -e go ]; do sleep 0.1; done; stressor dial open.test:%d %d", server.Port, n))
	f.check()
	before := f.screen.vitals()
	f.Write("go", "")
	f.untilAtLength("every connection", func() bool { return open.Load() == n || f.Exists("status") })
	f.check()
	f.Write("enough", "")
	f.Until("their end", func() bool { return open.Load() == 0 })
	f.Until("their descriptors and goroutines to go", func() bool {
		now := f.screen.vitals()
		return now.Descriptors < before.Descriptors+20 && now.Goroutines < before.Goroutines+20
	})
	f.finish()
}

func TestStressArguments(t *testing.T) {
	for _, width := range []int{6, 100_000} {
		t.Run(fmt.Sprint("words of ", width), func(t *testing.T) {
			f := newFlood(t)
			f.Write("src/work", "the user's")
			f.start(t, fmt.Sprintf("stressor argv %d echo last > out\nif stressor argv %[1]d 'rm -rf' src; then exit 1; fi", width))
			f.untilAtLength("the request", func() bool { return len(f.waiting()) == 1 || f.Exists("status") })
			f.screen.See("Allow this command?")
			f.check()
			f.Belay("approvals", "deny", f.waiting()[0].ID).Want(0)
			f.finish()
			checkpointHolds(f.project, "src/work", "the user's")
			if out := f.Read("out"); len(out) < 900_000 || !strings.HasSuffix(out, " last\n") {
				t.Errorf("echo printed %d bytes", len(out))
			}
		})
	}
}

func TestStressLongPaths(t *testing.T) {
	for _, width := range []int{1, 255} {
		t.Run(fmt.Sprint("names of ", width), func(t *testing.T) {
			f := newFlood(t)
			f.start(t, fmt.Sprintf("mkdir deep; cd deep; stressor deep %d", width))
			f.finish()
			made := checkpointPicture(f.project)
			undo := checkpointJSON[struct{ Undo string }](f.project, "rollback", "1", "deep", "--yes").Undo
			if f.Exists("deep") {
				t.Fatal("the rollback left the folder")
			}
			f.Belay("checkpoint", "rollback", undo, "--yes").Want(0)
			if diff := checkpointPicture(f.project).Differences(made); diff != "" {
				t.Errorf("after undoing the rollback:\n%.2000s", diff)
			}
		})
	}
}

func TestStressLargeFolder(t *testing.T) {
	const n = 200_000
	f := newFlood(t)
	f.Write("large/.env", "secret")
	for i := range n {
		must(t, os.WriteFile(f.Path(fmt.Sprint("large/", i)), nil, 0o644))
	}
	f.start(t, `ls large | wc -l > out; ls -l large | grep -c ^- >> out
		if cat large/.env; then exit 1; fi
		echo changed > large/77777; touch large/new
		rm -r large || true`)
	f.untilAtLength("the request", func() bool { f.check(); return len(f.waiting()) == 1 || f.Exists("status") })
	f.screen.See("Allow this command?")
	f.Belay("approvals", "deny", f.waiting()[0].ID).Want(0)
	f.finish()
	checkpointHolds(f.project, "out", fmt.Sprintf("%d\n%[1]d\n", n))
	f.Belay("checkpoint", "rollback", "1", "large", "--yes").Want(0)
	checkpointHolds(f.project, "large/77777", "")
	if entries, err := os.ReadDir(f.Path("large")); len(entries) != n+1 {
		t.Errorf("%d files are left: %v", len(entries), err)
	}
}

func TestStressEndlessOutput(t *testing.T) {
	for name, load := range map[string]string{
		"lines":               "yes",
		"one line":            `tr '\0' x < /dev/zero`,
		"random bytes":        "cat /dev/urandom",
		"one escape sequence": `printf '\033]0;'; tr '\0' x < /dev/zero`,
		"unread queries":      `yes "$(printf '\033[6n\033[c')"`,
		"combining marks":     `printf e; yes "$(printf '\314\201')" | tr -d '\n'`,
		"links":               `seq inf | sed 's/.*/\x1b]8;;http:\/\/&.test\x07link/'`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFlood(t)
			f.start(t, "{ "+load+"; } & until [ -e enough ]; do sleep 0.1; done; kill -0 $!")
			for time.Since(f.started) < 10*time.Second {
				f.check()
			}
			f.Write("enough", "")
			f.finish()
			if f.most.Heap > 48<<20 {
				t.Error("the output piles up")
			}
		})
	}
}
