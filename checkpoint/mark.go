package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"belay/checkpoint/journal"
)

// Kind says why a mark was made. The values are stored, and shown in JSON.
type Kind string

// The kinds of mark.
const (
	KindRun     Kind = "run"
	KindStep    Kind = "step"
	KindTrigger Kind = "trigger"
	// KindTurn is a prompt of the user's to the model.
	KindTurn Kind = "turn"
	// KindManual is made by hand during a run, and KindSnapshot outside one.
	KindManual   Kind = "manual"
	KindSnapshot Kind = "snapshot"
	KindRollback Kind = "rollback"
)

// automatic reports whether a mark has no meaning beyond the changes that follow it.
func (k Kind) automatic() bool { return k == KindStep || k == KindTrigger }

// Size is how much a step changed.
type Size = journal.Size

// Mark is a checkpoint: a moment on the timeline. Its step is all that changed
// from then until the next mark.
type Mark struct {
	ID   uint64    `json:"id,string"`
	Time time.Time `json:"time"`
	// Label may be the agent's text: escape it before it reaches a terminal.
	Label  string `json:"label"`
	Kind   Kind   `json:"kind"`
	Run    string `json:"run,omitempty"`
	Pinned bool   `json:"pinned"`
	Size   Size   `json:"size"`
	// Paths is how many paths a snapshot holds.
	Paths int `json:"paths,omitempty"`
}

func describe(m journal.Mark, size Size, pins map[uint64]bool) Mark {
	return Mark{ID: m.ID, Time: time.Unix(0, m.Time), Label: m.Label, Kind: Kind(m.Kind), Run: m.Run, Pinned: pins[m.ID], Size: size, Paths: int(m.Files)}
}

// Marks lists the checkpoints, oldest first. It takes no lock. A step that
// came to nothing is left out.
func (s *Store) Marks() ([]Mark, error) {
	ids, err := s.steps.IDs()
	if err != nil {
		return nil, err
	}
	marks, pins := []Mark{}, s.pins()
	var merged uint64
	for _, id := range ids {
		if id <= merged {
			continue
		}
		m, size, summed, err := s.steps.Peek(id)
		if err == nil && !summed {
			var step *journal.Step
			if step, err = s.steps.Read(id); err == nil {
				m, size = step.Mark, step.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		merged = m.Through
		if size.Files() > 0 || !Kind(m.Kind).automatic() || pins[id] {
			marks = append(marks, describe(m, size, pins))
		}
	}
	return marks, nil
}

// Mark returns one checkpoint.
func (s *Store) Mark(id uint64) (Mark, error) {
	step, err := s.readStep(id)
	if err != nil {
		return Mark{}, err
	}
	return describe(step.Mark, step.Size(), s.pins()), nil
}

func unknownMark(id uint64) error {
	return fmt.Errorf("there is no checkpoint %d\nhint: belay checkpoint list shows those that are kept", id)
}

func (s *Store) readStep(id uint64) (*journal.Step, error) {
	step, err := s.steps.Read(id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, unknownMark(id)
	}
	return step, err
}

// readSteps returns the steps numbered from and above, oldest first.
func (s *Store) readSteps(from uint64) ([]*journal.Step, error) {
	ids, err := s.steps.IDs()
	if err != nil {
		return nil, err
	}
	var steps []*journal.Step
	for _, id := range ids {
		if id < from {
			continue
		}
		step, err := s.steps.Read(id)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		steps, from = append(steps, step), step.Through+1
	}
	return steps, nil
}

// since is readSteps for a mark that must exist.
func (s *Store) since(id uint64) ([]*journal.Step, error) {
	steps, err := s.readSteps(id)
	if err == nil && (len(steps) == 0 || steps[0].ID != id) {
		return nil, unknownMark(id)
	}
	return steps, err
}

// sumUp seals the current step and writes its size, so that listing need not read it.
func (s *Store) sumUp() error {
	if s.current == nil {
		return nil
	}
	if err := s.sealAll(); err != nil {
		return err
	}
	if _, _, summed, err := s.steps.Peek(s.current.ID); summed || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	step, err := s.steps.Read(s.current.ID)
	if err != nil || step.Damaged {
		return err
	}
	fleeting := !slices.ContainsFunc(step.Edits, func(e journal.Edit) bool { return e.Before.Exists() || e.After.Exists() })
	if fleeting && Kind(step.Kind).automatic() && step.ID < s.head.last && !s.pins()[step.ID] {
		return s.steps.Remove(step.ID)
	}
	return s.current.Append(step.Size().Append(nil))
}

// mark ends the current step and starts another with the given records.
func (s *Store) mark(m journal.Mark, records []byte) error {
	s.head.last++
	m.ID = s.head.last
	if len(m.Label) > journal.MaxLabel {
		m.Label = strings.ToValidUTF8(m.Label[:journal.MaxLabel-3], "") + "..."
	}
	err := errors.Join(s.writeHead(), s.sumUp())
	if m.Time == 0 {
		m.Time = time.Now().UnixNano()
	}
	var next *journal.Writer
	if err == nil {
		next, err = s.steps.Create(m, records)
	}
	if err != nil {
		s.token = 0 // read the step afresh next time
		return err
	}
	s.current.Close()
	s.current = next
	s.head.used += next.End + 2048
	return nil
}

func (s *Store) pins() map[uint64]bool {
	pins := map[uint64]bool{}
	entries, _ := os.ReadDir(s.path("pins"))
	for _, entry := range entries {
		if id, err := strconv.ParseUint(entry.Name(), 10, 64); err == nil {
			pins[id] = true
		}
	}
	return pins
}

// Pin keeps a mark from retention and purge, or lets it go again.
func (s *Store) Pin(id uint64, pinned bool) error {
	return s.locked(func() error {
		if _, err := s.readStep(id); err != nil {
			return err
		}
		path := s.path("pins", strconv.FormatUint(id, 10))
		if pinned {
			return os.WriteFile(path, nil, 0o600)
		}
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}
