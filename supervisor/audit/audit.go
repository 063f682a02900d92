// Package audit keeps the log that proves itself: a chain of signed events for
// each run, and an index, chained alike, of the runs and of what is done outside
// them. Start with Open and Log.Begin to write, Events to read and Verify to check.
package audit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"time"

	"belay/policy"
	"belay/settings"
	"belay/supervisor/audit/keys"
	"belay/supervisor/event"
)

// The index's own events. The target of each is a run's chain, or for opTrim the index.
const (
	kindAudit policy.Kind = "audit"
	opOpen    policy.Op   = "open"
	opClose   policy.Op   = "close"
	opExpire  policy.Op   = "expire"
	opTrim    policy.Op   = "trim"
)

// indexPart is the most that the index holds in one file. It expires by whole parts.
const indexPart = 1 << 20

// Log is a user's audit log. Any number of processes may write to it at once.
type Log struct {
	dir    string
	key    []byte
	limits settings.Audit
	now    func() time.Time
}

// Open fetches the key. Only for a log that has not begun does it make one.
func Open(place settings.Place) (*Log, error) {
	l := &Log{dir: Dir(place.Dirs), limits: place.Settings.Audit, now: time.Now}
	var err error
	l.key, err = keys.Load(context.Background(), keys.Options{Source: l.limits.Key, StateDir: place.State, LogDir: l.dir, Create: !Exists(l.dir)})
	if errors.Is(err, keys.ErrMissing) {
		err = fmt.Errorf("%w\nhint: put the key back, or move %s aside to begin a new log", err, l.dir)
	}
	return l, err
}

// Exists reports whether a log has begun in a folder.
func Exists(dir string) bool {
	index := logPath(dir, indexName)
	return sizeOf(headPath(index)) > 0 || sizeOf(index) > 0
}

// Record logs what a user is about to do outside any run. If it fails, the
// caller must not go on. The place's workspace may be "".
func Record(place settings.Place, e event.Event) error {
	l, err := Open(place)
	if err != nil {
		return err
	}
	if e.Dir == "" {
		e.Dir = place.Workspace
	}
	if e.Approver == "" {
		e.Approver = "uid " + strconv.Itoa(os.Getuid())
		if me, err := user.Current(); err == nil {
			e.Approver = me.Username
		}
	}
	return l.note(e.Masked())
}

// note appends one event to the index.
func (l *Log) note(e event.Event) error {
	return l.withIndex(func(index *chain) error { return l.appendTo(index, e) })
}

func (l *Log) appendTo(index *chain, e event.Event) error {
	if index.head.Size >= min(indexPart, int64(l.limits.RotateSize)) {
		if err := index.rotate(); err != nil {
			return err
		}
	}
	e.Version, e.Seq, e.Time = event.Version, index.head.Records+1, l.now()
	if e.Decision == "" {
		e.Decision = policy.Audit
	}
	return index.append(e)
}

// withIndex calls use with the index locked and ready for appending.
func (l *Log) withIndex(use func(index *chain) error) (err error) {
	defer func() { err = l.explain(err) }()
	index, err := l.openChain(indexName, 0)
	if err != nil {
		return err
	}
	defer index.headFile.Close()
	release, err := filesLock.take(index.headFile.File, exclusive)
	if err != nil {
		return err
	}
	defer release()
	index.head, err = index.headFile.read()
	if errors.Is(err, errNoHead) && sizeOf(index.path) == 0 && len(partsOf(index.path)) == 0 {
		index.head = head{First: 1, Swept: l.now().Unix()}
		err = index.headFile.write(index.head)
	}
	if err == nil {
		err = index.openFile()
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, index.file.Close()) }()
	if err := index.resume(); err != nil {
		return err
	}
	return use(index)
}

// openChain opens a chain's head for writing, and makes its folder if need be.
func (l *Log) openChain(name string, flags int) (c *chain, err error) {
	c = &chain{path: logPath(l.dir, name), sealer: newSealer(l.key, name)}
	if err = os.MkdirAll(filepath.Dir(c.path), 0o700); err == nil {
		c.headFile, err = openHead(c.path, os.O_RDWR|os.O_CREATE|flags, l.key, name)
	}
	return c, err
}

// explain gives a failure to write the log its fix.
func (l *Log) explain(err error) error {
	var hint string
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errOtherKey):
		hint = "go back to that key, or move " + l.dir + " aside to begin a new log"
	case errors.Is(err, errNoHead) || errors.Is(err, errBadHead):
		hint = "run `belay audit verify`, then move " + l.dir + " aside to begin a new log"
	default:
		hint = "make room on the disk, or set XDG_STATE_HOME to a folder that you can write"
	}
	return fmt.Errorf("the audit log cannot be written: %w\nhint: %s", err, hint)
}
