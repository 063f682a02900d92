package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A run holds a flock on its lease file for as long as it lives, and touches
// the file as it makes changes. So a change later than the last touch, and
// some slack, is not the run's.
const (
	beatEvery = 50 * time.Millisecond
	beatSlack = 250 * time.Millisecond
)

func (s *Store) takeLease(run string) (*os.File, error) {
	if run == "" || run[0] == '.' || strings.Contains(run, "/") {
		return nil, fmt.Errorf("%q cannot name a run", run)
	}
	live, err := s.Runs()
	if err != nil {
		return nil, err
	}
	if slices.Contains(live, run) {
		return nil, fmt.Errorf("the run %s is being recorded already", run)
	}
	entries, _ := os.ReadDir(s.path("runs"))
	for _, entry := range entries {
		if !slices.Contains(live, entry.Name()) {
			_ = os.Remove(s.path("runs", entry.Name()))
		}
	}
	lease, err := os.OpenFile(s.path("runs", run), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := flock(lease, unix.LOCK_EX); err != nil {
		return nil, errors.Join(err, lease.Close())
	}
	return lease, nil
}

// couldHaveMade reports whether a run was still at work at the given time.
func (s *Store) couldHaveMade(run string, nanos int64) bool {
	info, err := os.Stat(s.path("runs", run))
	return run != "" && err == nil && nanos <= info.ModTime().Add(beatSlack).UnixNano()
}

// Runs lists the runs that are at work in the workspace.
func (s *Store) Runs() ([]string, error) {
	entries, err := os.ReadDir(s.path("runs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var live []string
	for _, entry := range entries {
		if lease, err := os.Open(s.path("runs", entry.Name())); err == nil {
			if errors.Is(flock(lease, unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK) {
				live = append(live, entry.Name())
			}
			_ = lease.Close()
		}
	}
	return live, err
}

// stilled runs work with the store locked and every live run held. The runs
// come first, because flushing their writes needs the lock.
func (s *Store) stilled(work func(live bool) error) (err error) {
	var held []string
	for {
		var loose []string
		err = s.locked(func() error {
			live, err := s.Runs()
			loose = slices.DeleteFunc(live, func(run string) bool { return slices.Contains(held, run) })
			if err != nil || len(loose) > 0 {
				return err
			}
			return work(len(held) > 0)
		})
		if len(loose) == 0 {
			return err
		}
		for _, run := range loose {
			release, holdErr := s.hold(run)
			if holdErr != nil {
				return holdErr
			}
			if release != nil {
				held = append(held, run)
				defer func() { err = errors.Join(err, release()) }()
			}
		}
	}
}

// hold returns no release for a run that ended instead. One that is just
// starting or ending does not listen, so it gets a few seconds.
func (s *Store) hold(run string) (release func() error, err error) {
	if s.options.Hold == nil {
		return nil, fmt.Errorf("the run %s is at work in this workspace\nhint: end it first", run)
	}
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if release, err = s.options.Hold(run); err == nil {
			return release, nil
		}
		if live, _ := s.Runs(); !slices.Contains(live, run) {
			return nil, nil
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("the run %s cannot be paused: %w\nhint: if it is suspended, bring it back with fg; or end it", run, err)
		}
	}
}

// Latest is the number of the newest mark, shown or not.
func (s *Store) Latest() (id uint64, err error) {
	err = s.locked(func() error {
		id = s.head.last
		return nil
	})
	return id, err
}

// RestoredSince lists the absolute paths that rollbacks have changed after a
// mark. It first finishes a rollback whose process was killed.
func (s *Store) RestoredSince(id uint64) (paths []string, err error) {
	err = s.withLock(unix.LOCK_EX, func(disorder error) error {
		steps, err := s.readSteps(id + 1)
		for _, step := range steps {
			if step.Kind == string(KindRollback) {
				for _, e := range step.Edits {
					paths = append(paths, s.tree.Abs(e.Path))
				}
			}
		}
		return errors.Join(disorder, err)
	})
	return paths, err
}
