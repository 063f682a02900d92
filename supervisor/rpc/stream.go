package rpc

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"net"
	"slices"
	"sync"
)

// MaxMessage is the size of the largest message.
const MaxMessage = 32 << 20

// ErrTooLarge stands for a message that was skipped.
var ErrTooLarge error = &Error{CodeRequest, "belay: a message may be 32 MB at most"}

// Stream is one peer, which speaks a message a line.
type Stream struct {
	in  io.Reader
	out io.WriteCloser
	mu  sync.Mutex
}

// NewStream reads the peer's messages from in, and sends it others on out.
func NewStream(in io.Reader, out io.WriteCloser) *Stream { return &Stream{in: in, out: out} }

// Messages yields each line that is not blank, as Parse returns it, until the peer has no more.
func (s *Stream) Messages() iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		for line, err := range Lines(s.in) {
			var m Message
			switch trimmed := bytes.TrimSpace(line); {
			case err != nil:
			case len(trimmed) == 0:
				continue
			case bytes.IndexByte(trimmed, '\r') >= 0:
				// JSON takes it for a space, and many readers for the start of another message.
				m, err = salvage(line), Errorf(CodeParse, "a message must not hold a carriage return")
			default:
				m, err = Parse(line)
			}
			if !yield(m, err) {
				return
			}
		}
	}
}

// Lines yields each line without its newline, or ErrTooLarge in its place.
func Lines(in io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		reader := bufio.NewReaderSize(in, 64<<10)
		var line []byte
		for skipping := false; ; {
			part, err := reader.ReadSlice('\n')
			if !skipping {
				line = append(line, bytes.TrimSuffix(part, []byte("\n"))...)
			}
			if len(line) > MaxMessage {
				if line, skipping = nil, true; !yield(nil, ErrTooLarge) {
					return
				}
			}
			if errors.Is(err, bufio.ErrBufferFull) {
				continue
			}
			if !skipping && (err == nil || len(line) > 0) && !yield(line, nil) || err != nil {
				return
			}
			line, skipping = nil, false
		}
	}
}

// Send writes a message, if there is one. A peer that has gone shows by the end of its Messages.
func (s *Stream) Send(message []byte) {
	if message == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = s.out.Write(append(slices.Clip(message), '\n'))
}

// End tells the peer that no more will come. It can still be read.
func (s *Stream) End() {
	if socket, ok := s.out.(*net.UnixConn); ok {
		_ = socket.CloseWrite()
	} else {
		_ = s.out.Close()
	}
}

// OneLine is valid JSON without its line breaks, which can only be spacing.
func OneLine(message []byte) []byte {
	return slices.DeleteFunc(bytes.Clone(message), func(b byte) bool { return b == '\n' || b == '\r' })
}
