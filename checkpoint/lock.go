package checkpoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"belay/checkpoint/journal"
)

// head is the little that writers share outside the journal. All of it can be
// worked out again, should a power cut lose it.
type head struct {
	// token names the last process to hold the lock. One that finds its own
	// there knows that all it remembers is still true.
	token uint64
	// last is the highest mark ever made, used the store's size as counted
	// along the way, and tidied when retention was last applied.
	last         uint64
	used, tidied int64
}

const headSize = 32

func (s *Store) readHead() head {
	var b [headSize]byte
	if n, _ := unix.Pread(int(s.headFile.Fd()), b[:], 0); n < headSize {
		return head{}
	}
	field := func(i int) uint64 { return binary.LittleEndian.Uint64(b[8*i:]) }
	return head{field(0), field(1), int64(field(2)), int64(field(3))}
}

func (s *Store) writeHead() error {
	b := make([]byte, 0, headSize)
	for _, n := range []uint64{s.head.token, s.head.last, uint64(s.used()), uint64(s.head.tidied)} {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	_, err := s.headFile.WriteAt(b, 0)
	return err
}

// used is the store's size, near enough, without looking at the disk.
func (s *Store) used() int64 {
	s.head.used += s.objects.Grown()
	return s.head.used
}

func diskSize(info fs.FileInfo) int64 {
	if st, ok := info.Sys().(*syscall.Stat_t); ok {
		return st.Blocks * 512
	}
	return info.Size()
}

func flock(f *os.File, how int) error {
	for {
		if err := unix.Flock(int(f.Fd()), how); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// locked runs work as the store's only writer, once the store is in order.
func (s *Store) locked(work func() error) error {
	return s.withLock(unix.LOCK_EX, func(disorder error) error {
		if disorder != nil {
			return disorder
		}
		return work()
	})
}

// recoverIfFree does not wait: whoever holds the lock has recovered already.
func (s *Store) recoverIfFree() {
	_ = s.withLock(unix.LOCK_EX|unix.LOCK_NB, func(disorder error) error {
		if disorder != nil {
			s.notice("%v", disorder)
		}
		return nil
	})
}

// withLock tells work why the store could not be put in order, if it could not.
func (s *Store) withLock(how int, work func(disorder error) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.headFile == nil {
		if err := s.create(); err != nil {
			return err
		}
	}
	if err := flock(s.headFile, how); err != nil {
		return fmt.Errorf("lock the checkpoint store: %w", err)
	}
	defer func() { _ = flock(s.headFile, unix.LOCK_UN) }()
	var disorder error
	shared := s.readHead()
	if s.token == 0 || shared.token != s.token {
		disorder = s.takeOver(shared)
	}
	err := work(disorder)
	if drift := s.used() - shared.used; drift > 64<<10 || drift < 0 {
		_ = s.writeHead()
	}
	return err
}

// takeOver catches up with other writers, living or dead.
func (s *Store) takeOver(shared head) error {
	first := s.token == 0
	s.head, s.token = shared, 0
	s.head.token = rand.Uint64() | 1
	if shared.token == 0 {
		s.head.used = s.Size()
	}
	if err := s.writeHead(); err != nil {
		return fmt.Errorf("write to the checkpoint store: %w", err)
	}
	s.objects.Refresh()
	if first || !s.catchUp() {
		if err := s.loadCurrent(); err != nil {
			return err
		}
	}
	s.token = s.head.token
	return nil
}

// catchUp follows what another run added to the current step, if that is all that happened.
func (s *Store) catchUp() bool {
	if s.current == nil || s.current.ID != s.head.last || s.current.Kind == string(KindRollback) {
		return false
	}
	records, err := s.current.CatchUp()
	for _, r := range records {
		delete(s.left, r.Path)
		switch r.Type {
		case journal.TypeBefore, journal.TypeAgain:
			s.open[r.Path] = &trace{run: r.Text, foreign: true}
		default:
			delete(s.open, r.Path)
		}
	}
	return err == nil
}

// loadCurrent opens the newest step, and deals with what a kill left in it.
func (s *Store) loadCurrent() error {
	s.current.Close()
	s.current = nil
	clear(s.open)
	s.forgetRemoved()
	for _, t := range s.left {
		t.step = 0
	}
	ids, err := s.steps.IDs()
	if err != nil {
		return err
	}
	for _, id := range slices.Backward(ids) {
		s.head.last = max(s.head.last, id)
		mark, _, summed, err := s.steps.Peek(id)
		step := &journal.Step{Mark: mark}
		if err == nil && !summed {
			step, err = s.steps.Read(id)
		}
		if errors.Is(err, fs.ErrNotExist) {
			_ = s.steps.Remove(id)
			continue
		}
		if err == nil {
			s.current, err = s.steps.Resume(step)
		}
		if err != nil || summed {
			return err
		}
		return s.recoverStep(step)
	}
	return nil
}

func (s *Store) recoverStep(step *journal.Step) error {
	if step.Pending {
		return s.recoverRollback(step)
	}
	for _, id := range s.objects.Loose() {
		s.objects.Settle(id)
	}
	for _, e := range step.Edits {
		if e.Open {
			s.open[e.Path] = &trace{run: e.Run, foreign: true}
		}
	}
	if live, err := s.Runs(); err != nil || len(live) > 0 {
		return err
	}
	return s.sumUp()
}

// write appends records to the current step.
func (s *Store) write(records ...journal.Record) error {
	s.scratch = s.scratch[:0]
	for _, r := range records {
		s.scratch = r.Append(s.scratch)
	}
	if err := s.current.Append(s.scratch); err != nil {
		return err
	}
	s.head.used += int64(len(s.scratch))
	if n := len(s.unsynced); n == 0 || s.unsynced[n-1] != s.current.ID {
		s.unsynced = append(s.unsynced, s.current.ID)
	}
	return nil
}

// flush puts content, then the steps that name it, on the disk. It needs no lock.
func (s *Store) flush(steps []uint64) error {
	if len(steps) == 0 {
		return nil
	}
	if err := s.objects.Sync(); err != nil {
		return err
	}
	return s.steps.Sync(steps...)
}

func (s *Store) takeUnsynced() []uint64 {
	steps := s.unsynced
	s.unsynced = nil
	return steps
}
