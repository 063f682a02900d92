package sandbox

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

type verb uint8

// What the supervisor and PID 1 say to each other. Both are the same binary,
// so the format needs no version.
const (
	verbBuild verb = iota + 1
	verbMounted
	verbReady
	verbFailed
	verbExec
	verbStopped
	verbExited
	verbSocket
	verbTouch
	verbTell
	verbSignal
	verbSeal
	verbReply
)

type message struct {
	Verb         verb
	ID           uint64
	Spec         *Spec
	Tier         Tier
	Number, Type int
	Text         string
	// Layer is the one that a failure is about, if any, and Number then its errno.
	Layer Layer
	fds   []int
}

// maxFDs is the most descriptors that one message carries.
const maxFDs = 4

// wire frames messages as a length, with the descriptors attached, and a gob.
// JSON would mangle arguments that are not UTF-8.
type wire struct {
	conn *net.UnixConn

	mu      sync.Mutex
	out, in bytes.Buffer
	encoder *gob.Encoder
	decoder *gob.Decoder
}

func newWire(fd int) (*wire, error) {
	file := os.NewFile(uintptr(fd), "wire")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, fmt.Errorf("descriptor %d is no unix socket", fd)
	}
	w := &wire{conn: unixConn}
	w.encoder, w.decoder = gob.NewEncoder(&w.out), gob.NewDecoder(&w.in)
	return w, nil
}

func (w *wire) send(m message) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.out.Reset()
	if err := w.encoder.Encode(m); err != nil {
		return err
	}
	var rights []byte
	if len(m.fds) > 0 {
		rights = unix.UnixRights(m.fds...)
	}
	length := binary.LittleEndian.AppendUint32(nil, uint32(w.out.Len()))
	if _, _, err := w.conn.WriteMsgUnix(length, rights, nil); err != nil {
		return err
	}
	_, err := w.conn.Write(w.out.Bytes())
	return err
}

func (w *wire) receive() (message, error) {
	var m message
	var length [4]byte
	control := make([]byte, unix.CmsgSpace(4*maxFDs))
	n, controlLen, flags, _, err := w.conn.ReadMsgUnix(length[:], control)
	if err != nil {
		return m, err
	}
	if n != len(length) {
		return m, io.ErrUnexpectedEOF
	}
	if _, err := io.CopyN(&w.in, w.conn, int64(binary.LittleEndian.Uint32(length[:]))); err != nil {
		return m, err
	}
	if err := w.decoder.Decode(&m); err != nil {
		return m, err
	}
	if flags&unix.MSG_CTRUNC != 0 {
		return message{Verb: verbFailed, ID: m.ID, Text: "belay is out of file descriptors\nhint: raise the limit with ulimit -n"}, nil
	}
	parts, err := unix.ParseSocketControlMessage(control[:controlLen])
	if err == nil && len(parts) > 0 {
		m.fds, err = unix.ParseUnixRights(&parts[0])
	}
	return m, err
}

func (w *wire) close() error { return w.conn.Close() }
