package control

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// listen serves a run whose holds and releases go to the channel. Its folder is
// longer than a socket's address can be.
func listen(t *testing.T, refusal error) (dir string, server *Server, calls chan string) {
	t.Helper()
	dir, calls = filepath.Join(t.TempDir(), strings.Repeat("long", 40)), make(chan string, 4)
	server, err := Listen(dir, "run", Handlers{Hold: func() (func() error, error) {
		if refusal != nil {
			return nil, refusal
		}
		calls <- "hold"
		return func() error { calls <- "release"; return nil }, nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	return dir, server, calls
}

func TestHoldAndRelease(t *testing.T) {
	dir, server, calls := listen(t, nil)
	for path, want := range map[string]os.FileMode{dir: 0o700, server.path: 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	release, err := Hold(dir, "run")
	if err != nil || len(calls) != 1 {
		t.Fatal(err, len(calls))
	}
	if err := release(); err != nil || len(calls) != 2 {
		t.Fatal(err, len(calls))
	}

	release, err = Hold(dir, "run")
	if err = errors.Join(err, server.Close(), release()); err != nil || len(calls) != 4 {
		t.Errorf("a run that ends while it is held: %v, %d calls", err, len(calls))
	}
	if _, err := Hold(dir, "run"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a run that has ended: %v", err)
	}
}

func TestARefusalReachesTheClient(t *testing.T) {
	dir, _, _ := listen(t, errors.New("not now"))
	if _, err := Hold(dir, "run"); err == nil || err.Error() != "not now" {
		t.Errorf("got %v", err)
	}
}

func TestAClientThatDiesOrTalksNonsenseReleasesTheRun(t *testing.T) {
	dir, _, calls := listen(t, nil)
	for line, want := range map[string]string{
		"":                                "EOF",
		`{"v":2,"verb":"release"}` + "\n": "version 2",
		`{"v":1,"verb":"dance"}` + "\n":   `cannot \"dance\"`,
		`{"v":1,"verb":"hold"}` + "\n":    `cannot \"hold\"`,
		"hello\n":                         "not a control message",
		strings.Repeat("x", maxMessage):   "too long",
	} {
		conn, err := dial(dir, socketName("run"))
		if err == nil {
			err = newWire(conn).call(verbHold)
		}
		if err != nil {
			t.Fatal(err)
		}
		_, _ = conn.Write([]byte(line))
		_ = conn.CloseWrite()
		if reply, _ := io.ReadAll(conn); !strings.Contains(string(reply), want) {
			t.Errorf("%.30q got %q", line, reply)
		}
		if _ = conn.Close(); <-calls+" "+<-calls != "hold release" {
			t.Errorf("%.30q left the run held", line)
		}
	}
}
