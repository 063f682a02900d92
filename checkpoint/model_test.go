package checkpoint_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"belay/checkpoint"
	"belay/internal/churn"
	"belay/internal/sandtest"
)

// modelLarge puts a good share of the random files above the size of a large one.
const modelLarge = 4000

// churner makes random changes through the rig's current run.
func (r *rig) churner(seed uint64) *churn.Churn {
	ops := map[churn.Op]checkpoint.Op{
		churn.Write: checkpoint.Write, churn.Create: checkpoint.Create, churn.Remove: checkpoint.Remove,
		churn.Rename: checkpoint.Rename, churn.Link: checkpoint.Link, churn.Attr: checkpoint.Attr,
	}
	c := churn.New(r.dir, seed)
	c.Around = func(op churn.Op, path, to string, do func() error) error {
		done := false
		err := r.run.Apply(checkpoint.Change{Op: ops[op], Path: path, To: to, Step: r.step}, func() error { done = true; return do() })
		if !done {
			r.Fatalf("%s %q was refused: %v", op, path, err)
		}
		return err
	}
	return c
}

// model is how the workspace looked at each mark.
type model map[uint64]churn.Picture

// prune forgets the marks that the store has forgotten, and returns the others.
func (m model) prune(r *rig) []uint64 {
	marks, err := r.store.Marks()
	r.must(err)
	maps.DeleteFunc(m, func(id uint64, _ churn.Picture) bool {
		return !slices.ContainsFunc(marks, func(mark checkpoint.Mark) bool { return mark.ID == id })
	})
	return slices.Sorted(maps.Keys(m))
}

// check rolls back to a mark, which must give its picture with nothing to ask.
func (m model) check(r *rig, id uint64) {
	r.Helper()
	before := r.picture()
	plan := r.back(id)
	if diff := r.picture().Differences(m[id]); diff != "" || len(plan.Conflicts)+len(plan.Skipped) > 0 {
		r.Fatalf("after a rollback to %d:\n%s\n%s", id, diff, leftOver(plan))
	}
	if plan.Undo != 0 {
		m[plan.Undo] = before
	}
}

// leftOver is a plan's conflicts and skipped paths, one a line.
func leftOver(plan *checkpoint.Plan) (text string) {
	for _, c := range plan.Conflicts {
		text += fmt.Sprintf("conflict %q: %s\n", c.Path, c.Reason)
	}
	for _, s := range plan.Skipped {
		text += fmt.Sprintf("skipped %q: %s\n", s.Path, s.Reason)
	}
	return text
}

// newModelRig varies where things lie: a disk reuses inode numbers, and a store
// on another file system cannot take files over.
func newModelRig(t testing.TB, variant int) *rig {
	work := sandtest.Tmpfs(t, 256<<20)
	store := work
	if variant%4 < 2 {
		work = t.TempDir()
		t.Cleanup(func() { unlockAll(work) })
	}
	if variant%8 == 0 {
		store = work
	}
	r := rigAt(t, work+"/work", store+"/store")
	r.userWrites(".gitignore", churn.Ignored+"\n")
	r.large = modelLarge
	r.reopen()
	return r
}

// The recorder is called directly here. The same model runs through the real mount in e2e.
func TestRandomChangesRollBackToAnyMark(t *testing.T) {
	first, count := 0, 8
	if text := os.Getenv("BELAY_TEST_SEEDS"); text != "" {
		_, _ = fmt.Sscanf(text, "%d+%d", &first, &count)
	}
	for seed := first; seed < first+count; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			r, random := newModelRig(t, seed), rand.New(rand.NewPCG(uint64(seed), 2))
			m, changes := model{}, r.churner(uint64(seed))
			m[r.start()] = r.picture()
			for range 80 {
				ids := slices.Sorted(maps.Keys(m))
				switch n := random.IntN(20); {
				case n < 13:
					id, err := r.run.Mark(checkpoint.KindTurn, "turn")
					r.must(err)
					m[id] = r.picture()
					for range 1 + random.IntN(3) {
						changes.Do(1 + random.IntN(12))
						r.must(r.run.Seal())
					}
					changes.Do(random.IntN(3))
				case n < 18:
					m.check(r, ids[random.IntN(len(ids))])
				case n < 19:
					r.must(r.store.Pin(ids[random.IntN(len(ids))], true))
					_, err := r.store.Purge(checkpoint.Purge{Keep: new(random.IntN(8))})
					r.must(err)
					m.prune(r)
				default:
					r.reopen()
					m[r.start()] = r.picture()
				}
			}
			m.check(r, m.prune(r)[0])
			r.sound()
		})
	}
}
