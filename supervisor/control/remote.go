package control

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"belay/approval"
	"belay/settings"
)

// maxReply bounds a reply, which may list a full queue of long commands.
const maxReply = 256 << 20

// Remote is a run in another process.
type Remote struct{ dir, run string }

// RunsIn lists the runs that have a socket in dir, oldest first. Some may have ended.
func RunsIn(dir string) (runs []Remote) {
	entries, _ := os.ReadDir(dir) // no folder, no runs
	for _, entry := range entries {
		if run, ok := strings.CutSuffix(entry.Name(), socketName("")); ok {
			runs = append(runs, Remote{dir, run})
		}
	}
	return runs
}

// Runs lists the user's runs in every workspace.
func Runs(dirs settings.Dirs) (runs []Remote) {
	projects := filepath.Dir(dirs.Project("/"))
	entries, _ := os.ReadDir(projects) // as in RunsIn
	for _, entry := range entries {
		runs = append(runs, RunsIn(filepath.Join(projects, entry.Name(), folder))...)
	}
	return runs
}

// ask sends one message and returns the reply. A run that has ended replies with nothing.
func (r Remote) ask(m message, touch func(link string)) (message, error) {
	conn, err := dial(r.dir, socketName(r.run))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return message{}, nil
	}
	if err != nil {
		return message{}, err
	}
	defer conn.Close()
	w := newWire(conn)
	w.lines.Buffer(nil, maxReply)
	reply, err := w.exchange(m)
	if err == nil && reply.Link != "" {
		touch(reply.Link)
		_ = conn.SetDeadline(time.Time{}) // the request has a time-out of its own
		reply, err = w.receive()
	}
	switch {
	case err != nil:
		return reply, fmt.Errorf("the run %s does not answer: %w\nhint: if it is suspended, continue it", r.run, err)
	case reply.Error != "":
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}

// Requests returns those that wait in the run.
func (r Remote) Requests() ([]Request, error) {
	reply, err := r.ask(message{Verb: verbRequests}, nil)
	return reply.Requests, err
}

// Has reports whether a request's ID is of this run.
func (r Remote) Has(id string) bool { return strings.HasPrefix(id, (&Desk{Run: r.run}).prefix()) }

// Resolve answers a request. If that takes a security key, it hands touch the link, and waits.
func (r Remote) Resolve(id string, resolution Resolution, touch func(link string)) error {
	reply, err := r.ask(message{Verb: verbResolve, ID: id, Resolution: &resolution}, touch)
	if reply.Version == 0 {
		return cmp.Or(err, approval.ErrGone)
	}
	return err
}

// Grants returns those in force in the run.
func (r Remote) Grants() ([]Grant, error) {
	reply, err := r.ask(message{Verb: verbGrants}, nil)
	return reply.Grants, err
}

// Revoke ends a grant in the run, and reports whether the run had it.
func (r Remote) Revoke(id string) (bool, error) {
	reply, err := r.ask(message{Verb: verbRevoke, ID: id}, nil)
	if reply.Error == approval.ErrNoGrant.Error() {
		return false, nil
	}
	return err == nil && reply.Version != 0, err
}
