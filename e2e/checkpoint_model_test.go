package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"belay/internal/churn"
)

// checkpointMark is a row of checkpoint list --json.
type checkpointMark struct{ ID, Label, Kind string }

func checkpointJSON[T any](p *project, args ...string) (v T) {
	p.t.Helper()
	out := p.Belay(slices.Concat([]string{"checkpoint"}, args, []string{"--json"})...).Want(0).Stdout
	must(p.t, json.Unmarshal([]byte(out), &v))
	return v
}

func checkpointMarks(p *project) []checkpointMark { return checkpointJSON[[]checkpointMark](p, "list") }

func checkpointPicture(p *project) churn.Picture {
	p.t.Helper()
	picture, err := churn.Take(p.Dir)
	must(p.t, err)
	return picture
}

// churnModel drives one long run of churn, and knows how the workspace looked at each mark.
type churnModel struct {
	*project
	run      *process
	pictures *json.Decoder
	marks    map[string]churn.Picture
	// now is the workspace as the sandbox last saw it, unflushed mappings included.
	now churn.Picture
}

func (m *churnModel) tell(verb string, n int) {
	m.t.Helper()
	m.run.Send(fmt.Sprintln(verb, n))
	m.now = nil
	if err := m.pictures.Decode(&m.now); err != nil {
		m.t.Fatalf("churn: %v\n%s", err, m.run.Output())
	}
}

func (m *churnModel) rollBack(id string) {
	m.t.Helper()
	plan := checkpointJSON[struct{ Undo string }](m.project, "rollback", id, "--yes")
	if plan.Undo != "" {
		m.marks[plan.Undo] = m.now
	}
	if diff := checkpointPicture(m.project).Differences(m.marks[id]); diff != "" {
		m.t.Fatalf("after a rollback to %s:\n%s", id, diff)
	}
	m.tell("do", 0)
	if diff := m.now.Differences(m.marks[id]); diff != "" {
		m.t.Fatalf("after a rollback to %s, seen from inside:\n%s", id, diff)
	}
}

// step has a new command make changes, which gives it a mark unless they come to nothing.
func (m *churnModel) step(n int) {
	m.t.Helper()
	known, before := checkpointMarks(m.project), m.now
	m.tell("spawn", n)
	if marks := checkpointMarks(m.project); len(marks) > len(known) && marks[len(marks)-1].Label[:5] == "churn" {
		m.marks[marks[len(marks)-1].ID] = before
	}
}

func (m *churnModel) purge(keep int) {
	m.t.Helper()
	m.Belay("checkpoint", "purge", "--yes", "--keep", strconv.Itoa(keep)).Want(0)
	kept := checkpointMarks(m.project)
	maps.DeleteFunc(m.marks, func(id string, _ churn.Picture) bool {
		return !slices.ContainsFunc(kept, func(mark checkpointMark) bool { return mark.ID == id })
	})
}

// Random changes go through the real mount, by path, by descriptor and by mmap,
// and the command line rolls the live run back to random marks.
func TestCheckpointModel(t *testing.T) {
	t.Parallel()
	const perRun = 10_000
	operations, seed := perRun, uint64(1)
	_, _ = fmt.Sscan(os.Getenv("BELAY_TEST_OPERATIONS"), &operations)
	_, _ = fmt.Sscan(os.Getenv("BELAY_TEST_SEED"), &seed)
	for ; operations > 0; operations, seed = operations-perRun, seed+1 {
		own, share := seed, min(operations, perRun)
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			runChurnModel(t, own, share)
		})
	}
}

func runChurnModel(t *testing.T, seed uint64, operations int) {
	p := newProject(t)
	p.Write(".gitignore", churn.Ignored+"\n")
	pictures, sink, err := os.Pipe()
	must(t, err)
	defer pictures.Close()
	cmd := p.Command("sh", "-c", `exec "$@" >&3 3>&-`, "sh", "belay", "run", withPolicy(p, "options: {mass_delete: 0}\n"), "--", "churn", fmt.Sprint(seed<<32))
	cmd.ExtraFiles = []*os.File{sink}
	m := &churnModel{project: p, run: p.Spawn(cmd), pictures: json.NewDecoder(bufio.NewReader(pictures))}
	must(t, sink.Close())
	m.tell("do", 0)
	m.marks = map[string]churn.Picture{"1": m.now}

	random := rand.New(rand.NewPCG(seed, 3))
	for operations > 0 {
		n := min(operations, 1+random.IntN(400))
		switch choice := random.IntN(20); {
		case choice < 10:
			m.marks[checkpointJSON[checkpointMark](p, "create").ID] = m.now
			m.tell("do", n)
			operations -= n
		case choice < 13:
			m.step(n)
			operations -= n
		case choice < 19:
			ids := slices.Sorted(maps.Keys(m.marks))
			m.rollBack(ids[random.IntN(len(ids))])
		default:
			m.purge(5 + random.IntN(20))
		}
	}
	m.rollBack("1")
	m.run.Wait().Want(0)
	p.Belay("checkpoint", "verify").Want(0)
}
