// Package inner is the socket by which a belay inside a run makes requests of
// the supervisor. Unlike the control socket it can answer no prompt and change
// no rule. Start with Dial inside, and with Server outside.
package inner

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
)

const (
	// Socket is no file: the supervisor answers the trapped connect to this path.
	Socket = "/run/belay/socket"
	// Binary is belay itself, in every sandbox that has mounts.
	Binary = "/run/belay/bin/belay"

	version = 1
	// maxFrame bounds a request's arguments.
	maxFrame = 1 << 20
)

// Verb names what a connection is for.
type Verb string

// A connection opens with a request and its reply. What follows is the verb's own.
type (
	request struct {
		Version int             `json:"v"`
		Verb    Verb            `json:"verb"`
		Args    json.RawMessage `json:"args"`
	}
	reply struct {
		Error string `json:"error,omitempty"`
	}
)

// Inside reports whether this process is part of a run.
func Inside() bool {
	_, err := os.Lstat(Binary)
	return err == nil || os.Getenv("BELAY_RUN") != ""
}

// Dial makes a request, and returns the connection once the supervisor has accepted it.
func Dial[Args any](verb Verb, args Args) (*net.UnixConn, error) {
	encoded, err := json.Marshal(args)
	if err != nil {
		return nil, err
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: Socket, Net: "unix"})
	if err != nil {
		return nil, fmt.Errorf("reach the run's supervisor: %w\nhint: outside a run, unset BELAY_RUN", err)
	}
	var answer reply
	if err = writeFrame(conn, request{version, verb, encoded}); err == nil {
		err = readFrame(conn, &answer)
	}
	if err == nil && answer.Error != "" {
		err = errors.New(answer.Error)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

var errTooLarge = fmt.Errorf("a request to the supervisor may be %d bytes at most", maxFrame)

func writeFrame[T request | reply](w io.Writer, frame T) error {
	body, err := json.Marshal(frame)
	if err != nil {
		return err
	}
	if len(body) > maxFrame {
		return errTooLarge
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

// readFrame reads no byte beyond the frame.
func readFrame[T request | reply](r io.Reader, frame *T) error {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxFrame {
		return errTooLarge
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	return json.Unmarshal(body, frame)
}
