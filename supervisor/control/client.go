package control

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"time"

	"belay/checkpoint"
	"belay/repo"
	"belay/settings"
	"belay/supervisor/audit"
	"belay/supervisor/event"
)

// patience is how long a run may take over one verb.
const patience = 30 * time.Second

func dial(dir, name string) (conn *net.UnixConn, err error) {
	err = at(dir, name, func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	return conn, err
}

func (w wire) exchange(m message) (message, error) {
	if err := errors.Join(w.SetDeadline(time.Now().Add(patience)), w.send(m)); err != nil {
		return message{}, err
	}
	return w.receive()
}

func (w wire) call(verb string) error {
	reply, err := w.exchange(message{Verb: verb})
	if err == nil && reply.Error != "" {
		return errors.New(reply.Error)
	}
	return err
}

// Hold pauses a run, and returns the function that resumes it.
func Hold(dir, run string) (release func() error, err error) {
	conn, err := dial(dir, socketName(run))
	if err != nil {
		return nil, err
	}
	w := newWire(conn)
	if err := w.call(verbHold); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return func() error {
		defer conn.Close()
		err := w.call(verbRelease)
		if err == nil || errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
			return nil // a run that has ended needs no resuming
		}
		return fmt.Errorf("resume the run %s: %w", run, err)
	}, nil
}

// OpenStore opens a workspace's checkpoints, set up so that a rollback pauses
// every run at work in it. notice, which may be nil, hears what the store did by itself.
func OpenStore(place settings.Place, notice func(text string)) (*checkpoint.Store, error) {
	if place.Workspace == "/" || strings.HasPrefix(place.Home+"/", place.Workspace+"/") {
		return nil, fmt.Errorf("%s has no checkpoints: they would cover all of your home folder, and a rollback would undo every program's files\n"+
			"hint: change to a project's folder, or name one with --workspace", place.Workspace)
	}
	limits := place.Settings.Checkpoints
	options := checkpoint.Options{
		Dir:       place.Store(),
		Workspace: place.Workspace,
		Skip:      []string{place.Config, place.State, string(limits.Dir)},
		Limits: checkpoint.Limits{
			MaxFile: int64(limits.MaxFile), MaxSize: int64(limits.MaxSize),
			MaxAge: time.Duration(limits.MaxAge), MaxMarks: int(limits.MaxMarks),
		},
		Ignored: repo.Open(place.Workspace).Ignored,
		Hold:    func(run string) (func() error, error) { return Hold(Dir(place), run) },
		Notice:  notice,
		Announce: func(label string, paths int) error {
			return audit.Record(place, event.Event{Kind: event.KindCheckpoint, Op: "rollback", Target: label, Detail: checkpoint.Count(paths, "path")})
		},
	}
	options.Common, _ = repo.CommonDir(place.Workspace)
	return checkpoint.Open(options)
}
