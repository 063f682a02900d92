//go:build stress

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"belay/internal/churn"
	"belay/internal/sandtest"
	"belay/supervisor/event"
	"belay/tui/term"
)

// soakRound is one round of an agent's work, on names and contents that no earlier round had.
const soakRound = `#!/bin/sh
set -e
trap wait EXIT
n=$1
for f in c/f*.c; do echo "int r${n}_$(basename $f .c);" >> $f; done
for d in a b c; do mkdir -p go/$d$n; printf 'package p\nfunc F() int { return %s }\n' $n > go/$d$n/p.go; done
make -sj4 -C c & c=$!
(cd go && go build ./...) & go=$!
npm ci --silent & npm=$!
mkdir -p build/$n && tar xf lib.tgz -C build/$n
netprobe get http://r$((n % 8)).soak.test:$2 | grep -q '200 hello'
wait $c; wait $go; wait $npm
c/app
node -e 'require("lib")'
if cat ~/.ssh/id_ed25519 2>/dev/null; then exit 1; fi
git add c go
git commit -qm "round $n"
git checkout -q HEAD~1
git checkout -q main
git status --short > /dev/null
rm -rf build/$n
seq 4000
`

func soakProject(t *testing.T) *project {
	p := onlineProject(t, "git", "make", "cc", "go", "npm", "tar")
	p.Write("~/.ssh/id_ed25519", "made up")
	// The timeline is meant to grow up to this limit, so the limit has to be within reach.
	p.Write("~/.config/belay/config.yaml", "version: 1\ncheckpoints: {max_marks: 40}\n")
	p.Write("round", soakRound)
	p.Write(".gitignore", "*.o\napp\nnode_modules\nbuild\n")
	p.Write("go/go.mod", "module app\n\ngo 1.20\n")
	p.Write("c/main.c", "#include \"../notes/replaced.h\"\nint main(void) { return 0; }\n")
	p.Write("c/Makefile", "app: $(patsubst %.c,%.o,$(wildcard *.c))\n\tcc -o $@ $^\n")
	for i := range 6 {
		p.Write(fmt.Sprintf("c/f%d.c", i), "")
	}
	p.Write("~/package/package.json", `{"name": "lib", "version": "1.0.0"}`)
	p.Write("~/package/index.js", "")
	for i := range 200 {
		p.Write(fmt.Sprintf("~/package/d%d/m%d.js", i%20, i), strings.Repeat(fmt.Sprintln("//", i), 200))
	}
	p.Write("package.json", `{"name": "app", "version": "1.0.0", "dependencies": {"lib": "file:lib.tgz"}}`)
	p.Write(".npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n")
	p.Sh("tar czf lib.tgz -C ~ package && npm install --silent")
	p.Commit()
	return p
}

// soakEditor saves two files from outside, one in place and one by a rename.
type soakEditor struct {
	*project
	mu    sync.Mutex
	saves int
}

func (e *soakEditor) text() string { return fmt.Sprintf("// save %d\n", e.saves) }

func (e *soakEditor) save() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.saves++
	swap := e.Path(fmt.Sprintf("notes/.swap%d", e.saves))
	for _, path := range []string{swap, e.Path("notes/rewritten.h")} {
		if err := os.WriteFile(path, []byte(e.text()), 0o644); err != nil {
			return err
		}
	}
	return os.Rename(swap, e.Path("notes/replaced.h"))
}

func startSoakEditor(t *testing.T, p *project) *soakEditor {
	e := &soakEditor{project: p}
	must(t, os.Mkdir(p.Path("notes"), 0o755))
	must(t, e.save())
	var saving sync.WaitGroup
	saving.Go(func() {
		for t.Context().Err() == nil {
			if err := e.save(); err != nil {
				t.Error(err)
				return
			}
			time.Sleep(200 * time.Millisecond)
		}
	})
	t.Cleanup(saving.Wait)
	return e
}

type soak struct {
	*project
	screen       watchedScreen
	editor       *soakEditor
	port, rounds int
}

func (s *soak) startRound() {
	s.rounds++
	s.screen.Enter(fmt.Sprintf("./round %d %d; echo round %[1]d gave $?.", s.rounds, s.port))
}

func (s *soak) endOfRound() (status string) {
	s.t.Helper()
	pattern := fmt.Sprintf(`round %d gave (\d+)\.`, s.rounds)
	s.untilAtLength(pattern, func() bool { return closed(s.screen.done) || regexp.MustCompile(pattern).MatchString(s.screen.Text()) })
	return s.screen.Match(pattern)[1]
}

func (s *soak) picture() churn.Picture {
	// The editor's swap files come and go.
	s.editor.mu.Lock()
	defer s.editor.mu.Unlock()
	picture := checkpointPicture(s.project)
	maps.DeleteFunc(picture, func(path, _ string) bool { return strings.HasPrefix(path, `"notes`) })
	return picture
}

// wantSavesSeen wants the editor's last save on both sides.
func (s *soak) wantSavesSeen() {
	s.editor.mu.Lock()
	defer s.editor.mu.Unlock()
	text := s.editor.text()
	checkpointHolds(s.project, "notes/replaced.h", text)
	checkpointHolds(s.project, "notes/rewritten.h", text)
	s.screen.Enter("echo $(cat notes/*.h) seen")
	s.screen.Until("the last save", func(t *term.Terminal) bool {
		return strings.Contains(t.Text(), strings.Repeat(strings.TrimSpace(text)+" ", 2)+"seen")
	})
}

// cycle is two whole rounds, a third that a rollback cuts into, and a rollback of all three.
func (s *soak) cycle(pause time.Duration) {
	before := s.picture()
	mark := checkpointJSON[checkpointMark](s.project, "create").ID
	for range 2 {
		s.startRound()
		if s.endOfRound() != "0" {
			s.t.Fatalf("round %d failed:\n%s", s.rounds, s.screen.Text())
		}
		time.Sleep(pause)
	}
	s.startRound()
	s.Until("the round's start", func() bool { return s.Exists("go/c" + strconv.Itoa(s.rounds)) })
	time.Sleep(time.Duration(s.rounds*37%500) * time.Millisecond)
	s.Belay("checkpoint", "rollback", mark, "--yes").Want(0)
	s.endOfRound()
	s.Belay("checkpoint", "rollback", mark, "--yes").Want(0)
	if diff := s.picture().Differences(before); diff != "" {
		s.t.Fatalf("after round %d and a rollback:\n%s", s.rounds, diff)
	}
	s.wantSavesSeen()
	time.Sleep(pause)
}

// BELAY_TEST_LENGTH is how long the work goes on, and BELAY_TEST_PAUSE the rest after each round.
func TestStressSoak(t *testing.T) {
	length, pause := durationSetting(t, "BELAY_TEST_LENGTH", time.Hour), durationSetting(t, "BELAY_TEST_PAUSE", 0)
	p := soakProject(t)
	p.Env = append(p.Env, "GORACE=log_path="+p.Path("~/race"))
	s := &soak{project: p, editor: startSoakEditor(t, p), port: listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter).Port}
	s.screen = p.watchedScreen("run", allowing(p, "*.soak.test"), "--", "sh")
	s.screen.See("$")
	// The feed keeps its latest events, and is to be full before the first sample.
	s.screen.Enter(fmt.Sprintf("sh -c 'for i in $(seq %d); do /bin/true $i; done'; echo round 0 gave $?.", event.FeedSize))
	s.endOfRound()

	const fewestSamples = 9
	var samples []vitals
	for start := time.Now(); time.Since(start) < length || len(samples) < fewestSamples; {
		s.cycle(pause)
		samples = append(samples, s.screen.vitals())
		t.Logf("%v, round %d: %v", time.Since(start).Round(time.Second), s.rounds, samples[len(samples)-1])
		if reports, _ := filepath.Glob(p.Path("~/race.*")); len(reports) > 0 {
			t.Fatal(p.Read(reports[0]))
		}
	}
	s.screen.Enter("exit 0")
	s.screen.Wait().Want(0)
	t.Logf("%d rounds, %d rollbacks, %d saves", s.rounds, 2*len(samples), s.editor.saves)
	p.Belay("checkpoint", "verify").Want(0)
	p.Belay("audit", "verify").Want(0)
	p.Sh("git fsck --no-dangling")
	wantNoGrowth(t, samples)
}

// wantNoGrowth compares the last two thirds; the first fills the caches.
func wantNoGrowth(t *testing.T, samples []vitals) {
	third := len(samples) / 3
	earlier, later := settledVitals(samples[third:2*third]), settledVitals(samples[2*third:])
	t.Logf("second third: %v", earlier)
	t.Logf("last third:   %v", later)
	if later.Heap > earlier.Heap+earlier.Heap*3/100 || later.Descriptors > earlier.Descriptors+4 || later.Goroutines > earlier.Goroutines+4 ||
		// The race detector's own memory only grows.
		!underRace() && later.Resident > earlier.Resident+earlier.Resident/10 {
		t.Error("the supervisor grew")
	}
}

// settledVitals takes the lowest of each, since a sample may catch work under way, and a leak
// raises them all. The resident size also drops in a lull, so of that it takes the median.
func settledVitals(samples []vitals) vitals {
	low := samples[0]
	for _, v := range samples {
		low = vitals{
			Heap: min(low.Heap, v.Heap), Descriptors: min(low.Descriptors, v.Descriptors),
			Goroutines: min(low.Goroutines, v.Goroutines), Threads: min(low.Threads, v.Threads),
		}
	}
	low.Resident = slices.SortedFunc(slices.Values(samples), func(a, b vitals) int { return a.Resident - b.Resident })[len(samples)/2].Resident
	return low
}
