// Package control is the unix socket through which other belay processes of the
// same user talk to a run. Start with Listen in the run, and Runs or OpenStore elsewhere.
//
// Each message is one line of JSON with the protocol's version. A client sends a
// verb and reads one reply. No sandbox can see the socket's folder.
package control

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"belay/settings"
)

// Version is the protocol's.
const Version = 1

// folder holds the sockets, in a project's state folder.
const folder = settings.ControlFolder

// maxMessage bounds a line.
const maxMessage = 64 << 10

// The verbs.
const (
	// verbHold pauses the run until verbRelease, or until the connection ends.
	verbHold    = "hold"
	verbRelease = "release"

	verbRequests = "requests"
	// verbResolve has two replies if the first is a link: the second says how the request ended.
	verbResolve = "resolve"
	verbGrants  = "grants"
	verbRevoke  = "revoke"
)

type message struct {
	Version int    `json:"v"`
	Verb    string `json:"verb,omitempty"`
	// Error is empty in a reply that says yes.
	Error string `json:"error,omitempty"`

	ID         string      `json:"id,omitempty"`
	Resolution *Resolution `json:"resolution,omitempty"`
	Link       string      `json:"link,omitempty"`
	Requests   []Request   `json:"requests,omitempty"`
	Grants     []Grant     `json:"grants,omitempty"`
}

// Dir is the folder of the sockets of a workspace's runs.
func Dir(place settings.Place) string {
	return filepath.Join(place.Project(place.Workspace), folder)
}

func socketName(run string) string { return run + settings.SocketSuffix }

// at calls use with an address for a socket in dir. An address holds only 108
// bytes, so it goes through a descriptor of the folder.
func at(dir, name string, use func(*net.UnixAddr) error) error {
	open, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer open.Close()
	return use(&net.UnixAddr{Net: "unix", Name: "/proc/self/fd/" + strconv.Itoa(int(open.Fd())) + "/" + name})
}

type wire struct {
	*net.UnixConn
	lines *bufio.Scanner
}

func newWire(conn *net.UnixConn) wire {
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxMessage)
	return wire{conn, lines}
}

func (w wire) send(m message) error {
	m.Version = Version
	return json.NewEncoder(w).Encode(m)
}

func (w wire) receive() (m message, err error) {
	if !w.lines.Scan() {
		return m, cmp.Or(w.lines.Err(), io.EOF)
	}
	if err := json.Unmarshal(w.lines.Bytes(), &m); err != nil {
		return m, fmt.Errorf("not a control message: %w", err)
	}
	if m.Version != Version {
		return m, fmt.Errorf("one side speaks version %d of the control protocol, and the other %d\nhint: use the belay that started the run", m.Version, Version)
	}
	return m, nil
}
