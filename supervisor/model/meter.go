package model

import (
	"bytes"
	"io"
	"iter"

	"belay/supervisor/model/wire"
)

// meter reads the token counts in a response while it passes. Its reader runs as
// a coroutine, so a count is entered before the bytes that carry it move on.
type meter struct {
	resume func() (struct{}, bool)
	stop   func()
	chunk  []byte
	size   int64
	reply  wire.Reply
	// kept is the decompressed body, if bodies are logged.
	kept bytes.Buffer
}

func newMeter(encoding string, keep bool, count func(wire.Reply)) *meter {
	m := &meter{}
	m.resume, m.stop = iter.Pull(func(wait func(struct{}) bool) {
		text, err := decoder(encoding, &feed{meter: m, wait: wait})
		if err != nil {
			return
		}
		defer text.Close()
		var from io.Reader = text
		if keep {
			from = io.MultiReader(io.TeeReader(io.LimitReader(text, MaxBody), &m.kept), text)
		}
		m.reply.Read(from, MaxBody, count)
	})
	return m
}

func (m *meter) Write(p []byte) (int, error) {
	m.chunk, m.size = p, m.size+int64(len(p))
	m.resume()
	m.chunk = nil
	return len(p), nil
}

func (m *meter) close() wire.Reply {
	m.stop()
	return m.reply
}

// feed gives the meter's reader each chunk, and then waits for the next.
type feed struct {
	*meter
	wait  func(struct{}) bool
	ended bool
}

func (f *feed) Read(p []byte) (int, error) {
	for len(f.chunk) == 0 {
		if f.ended = f.ended || !f.wait(struct{}{}); f.ended {
			return 0, io.EOF
		}
	}
	n := copy(p, f.chunk)
	f.chunk = f.chunk[n:]
	return n, nil
}
