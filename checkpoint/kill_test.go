package checkpoint_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"belay/checkpoint"
	"belay/internal/churn"
)

// roleVariable makes the test binary a victim that works until it is killed.
const roleVariable = "BELAY_TEST_CHECKPOINT_ROLE"

// outsideTest lets a victim use a rig.
type outsideTest struct{ testing.TB }

func (outsideTest) Helper()                           {}
func (outsideTest) Cleanup(func())                    {}
func (outsideTest) Fatal(args ...any)                 { log.Fatal(args...) }
func (outsideTest) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

// report is a victim's word on how the workspace looks at a mark.
type report struct {
	Mark    uint64
	Picture churn.Picture
}

func playRole(role string) {
	r := rigAt(outsideTest{}, os.Args[1], os.Args[2])
	r.store.SetLarge(modelLarge)
	var numbers []uint64
	for _, arg := range os.Args[3:] {
		n, err := strconv.ParseUint(arg, 10, 64)
		r.must(err)
		numbers = append(numbers, n)
	}
	fmt.Println("ready")
	switch role {
	case "record":
		changes := r.churner(numbers[0])
		for mark := r.start(); ; {
			r.must(json.NewEncoder(os.Stdout).Encode(report{mark, r.picture()}))
			changes.Do(40)
			var err error
			mark, err = r.run.Mark(checkpoint.KindTurn, "turn")
			r.must(err)
		}
	case "rollback":
		for i := 0; ; i++ {
			r.back(numbers[i%2])
		}
	default:
		for keep := int(numbers[0]); ; keep = max(1, keep-2) {
			_, err := r.store.Purge(checkpoint.Purge{Keep: &keep})
			r.must(err)
		}
	}
}

// kill starts a victim, lets it work for a random while, kills it and returns what it reported.
func (r *rig) kill(random *rand.Rand, role string, numbers ...uint64) (reports []report) {
	r.Helper()
	r.close()
	self, err := os.Executable()
	r.must(err)
	cmd := exec.Command(self, r.dir, r.options.Dir)
	for _, n := range numbers {
		cmd.Args = append(cmd.Args, strconv.FormatUint(n, 10))
	}
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+role), &stderr
	pipe, err := cmd.StdoutPipe()
	r.must(err)
	r.must(cmd.Start())
	stdout, started := bufio.NewReader(pipe), time.Now()
	_, _ = stdout.ReadString('\n')
	// A machine that is slow to start it needs longer to get into the work too.
	within := max(15*time.Millisecond, 4*time.Since(started))
	time.AfterFunc(time.Duration(random.Int64N(int64(within))), func() { _ = cmd.Process.Kill() })
	said, _ := io.ReadAll(stdout)
	if _ = cmd.Wait(); cmd.ProcessState.Exited() {
		r.Fatalf("the victim failed by itself: %s", &stderr)
	}
	for line := range bytes.Lines(said) {
		var each report
		if json.Unmarshal(line, &each) == nil {
			reports = append(reports, each)
		}
	}
	r.reopen()
	return reports
}

// history records some steps, and returns the marks that are kept.
func (m model) history(r *rig, random *rand.Rand, steps int) []uint64 {
	changes := r.churner(random.Uint64())
	m[r.start()] = r.picture()
	for range steps {
		changes.Do(25)
		id, err := r.run.Mark(checkpoint.KindTurn, "turn")
		r.must(err)
		m[id] = r.picture()
	}
	r.end()
	return m.prune(r)
}

// trim keeps a long test's timeline short.
func (m model) trim(r *rig) {
	_, err := r.store.Purge(checkpoint.Purge{Keep: new(6)})
	r.must(err)
	m.prune(r)
}

// The three tests below make 210 kills between them.
const killsEach = 70

func TestAKillWhileRecordingLosesNothing(t *testing.T) {
	t.Parallel()
	r, random, m := newModelRig(t, 2), rand.New(rand.NewPCG(1, 1)), model{}
	for range killsEach {
		m.history(r, random, 0)
		for _, each := range r.kill(random, "record", random.Uint64()) {
			m[each.Mark] = each.Picture
		}
		r.sound()
		ids := m.prune(r)
		m.check(r, ids[random.IntN(len(ids))])
		m.trim(r)
	}
}

func TestAKilledRollbackIsFinishedAtTheNextStart(t *testing.T) {
	t.Parallel()
	r, random, m := newModelRig(t, 2), rand.New(rand.NewPCG(2, 2)), model{}
	for range killsEach {
		ids := m.history(r, random, 2)
		older, newest := ids[random.IntN(len(ids)-1)], ids[len(ids)-1]
		r.kill(random, "rollback", older, newest)
		if now := r.picture(); !maps.Equal(now, m[older]) && !maps.Equal(now, m[newest]) {
			t.Fatalf("the workspace is at neither mark:\n%s\n\n%s\n%q", now.Differences(m[older]), now.Differences(m[newest]), r.notices)
		}
		r.sound()
		m.check(r, ids[random.IntN(len(ids))])
		m.trim(r)
	}
	finished := len(slices.DeleteFunc(r.notices, func(text string) bool { return !strings.Contains(text, "finished the interrupted rollback") }))
	if t.Logf("%d kills came in the middle of a rollback", finished); finished == 0 {
		t.Error("so nothing was tested")
	}
}

func TestAKillWhilePurgingLeavesEveryMarkRight(t *testing.T) {
	t.Parallel()
	r, random, m := newModelRig(t, 2), rand.New(rand.NewPCG(3, 3)), model{}
	for range killsEach {
		ids := m.history(r, random, 6)
		pinned := ids[random.IntN(len(ids))]
		r.must(r.store.Pin(pinned, true))
		r.kill(random, "purge", uint64(len(ids)-1))
		r.sound()
		ids = m.prune(r)
		m.check(r, ids[random.IntN(len(ids))])
		m.check(r, pinned)
		r.must(r.store.Pin(pinned, false))
		m.trim(r)
	}
}
