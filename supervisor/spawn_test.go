package supervisor

import (
	"bytes"
	"io"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// Whatever a sub-agent's caller sends, the supervisor stops listening with an
// error, and passes on no signal but those that a caller may relay.
func FuzzCallersFrames(f *testing.F) {
	f.Add([]byte{frameStdin, 0, 0, 0, 2, 'h', 'i', frameStdin, 0, 0, 0, 0})
	f.Add([]byte{frameSignal, 0, 0, 0, 1, byte(unix.SIGINT)})
	f.Add([]byte{frameSignal, 0, 0, 0, 1, byte(unix.SIGKILL)})
	f.Add([]byte{frameExit, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, sent []byte) {
		wire := &frames{conn: struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(sent), io.Discard}}
		stdin, sink := io.Pipe()
		read := make(chan int64)
		go func() {
			n, _ := io.Copy(io.Discard, stdin)
			read <- n
		}()
		signals := make(chan unix.Signal, len(sent))
		if wire.listen(sink, signals) == nil {
			t.Error("the end of the frames was no error")
		}
		if n := <-read; n > int64(len(sent)) {
			t.Errorf("the child read %d bytes of %d", n, len(sent))
		}
		close(signals)
		for signal := range signals {
			if !slices.Contains(relayedSignals(), os.Signal(signal)) {
				t.Errorf("%v was passed on", signal)
			}
		}
	})
}
