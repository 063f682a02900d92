package term

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"belay/internal/sandtest"
)

const patience = 30 * time.Second

// tmux is a private server that shows recorded output, to compare with.
type tmux struct {
	t        *testing.T
	dir      string
	sessions int
}

func startTmux(t *testing.T) *tmux {
	t.Helper()
	sandtest.NeedProgram(t, "tmux")
	m := &tmux{t: t, dir: t.TempDir()}
	m.run("new-session", "-d", "cat", ";", "set", "-g", "status", "off")
	t.Cleanup(func() { m.run("kill-server") })
	return m
}

func (m *tmux) run(args ...string) string {
	m.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", "socket"}, args...)...)
	cmd.Dir, cmd.Env = m.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + m.dir, "LANG=C.UTF-8", "SHELL=/bin/sh"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		m.t.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return string(out)
}

// compare gives tmux and the emulator the same output, and requires the same text, styles and cursor.
func (m *tmux) compare(name, out string, cols, rows int) {
	m.t.Helper()
	m.sessions++
	session := fmt.Sprint("s", m.sessions)
	out += "\x1b]2;shown\a"
	if err := os.WriteFile(filepath.Join(m.dir, session), []byte(out), 0o600); err != nil {
		m.t.Fatal(err)
	}
	m.run("new-session", "-d", "-s", session, "-x", fmt.Sprint(cols), "-y", fmt.Sprint(rows),
		"stty raw -echo; cat "+session+"; cat >/dev/null")
	var state, capture string
	for deadline := time.Now().Add(patience); !strings.HasPrefix(state, "shown "); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.t.Fatalf("%s: tmux never showed it all", name)
		}
		state, capture, _ = strings.Cut(m.run("display", "-p", "-t", session+":", "#{pane_title} #{cursor_x} #{cursor_y}", ";",
			"capture-pane", "-p", "-e", "-N", "-t", session+":"), "\n")
	}

	ours, theirs := New(cols, rows), New(cols, rows)
	_, _ = ours.Write([]byte(out))
	_, _ = theirs.Write([]byte("\x1b)0" + strings.ReplaceAll(strings.TrimSuffix(capture, "\n"), "\n", "\r\n")))
	x := ours.cur.x
	if ours.cur.wrapNext {
		x++ // tmux keeps its cursor past the edge
	}
	if want := fmt.Sprintf("shown %d %d", x, ours.cur.y); state != want || ours.Text() != theirs.Text() {
		m.t.Fatalf("%s: %.2000q\nours (%s):\n%s\ntmux (%s):\n%s", name, out, want, ours.Text(), state, theirs.Text())
	}
	for i := range cols * rows {
		a, b := ours.Cell(i%cols, i/cols), theirs.Cell(i%cols, i/cols)
		if a.Text != " " && a.Style != b.Style { // tmux's capture leaves out erased cells
			m.t.Fatalf("%s: %.2000q\nat %d,%d ours is %+v and tmux's %+v", name, out, i%cols, i/cols, a, b)
		}
	}
}

func TestScreensMatchTmuxOnGeneratedOutput(t *testing.T) {
	m := startTmux(t)
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		model := New(12+random.IntN(12), 4+random.IntN(6))
		var out strings.Builder
		for range 150 {
			step := strings.ReplaceAll(commonSequence(random, model, seed%3 == 0), "^", "\x1b[")
			out.WriteString(step)
			model.send(step)
		}
		m.compare(fmt.Sprint("seed ", seed), out.String(), model.cols, model.rows)
	}
}

// commonSequence keeps to where tmux means to do as xterm does. It does not
// after a deferred wrap, nor when it edits half a wide character, nor in the
// column and margins of IL and DL.
func commonSequence(random *rand.Rand, model *Terminal, wide bool) string {
	n := 1 + random.IntN(3)
	x, y := 1+random.IntN(model.cols), 1+random.IntN(model.rows)
	switch kind := random.IntN(10); {
	case kind < 3 && wide:
		return pick(random, "a|世界|xe\u0301|λόγος|😀|─┼─")
	case kind < 3:
		return pick(random, "a|word |the quick brown fox|0123456789|é|\x1b(0lqk\x1b(B")
	case kind == 3:
		return "^" + pick(random, "0|1|2|3|4|4:3|7|9|22|24|31|39|44|49|92|38;5;208|48;2;1;2;3|38:2::9:8:7|58;5;99") + "m"
	case wide:
		return pick(random, "\r\n^K|^H^2J|\r^2K")
	case model.cur.wrapNext:
		return pick(random, "\r|\r\n|^H")
	case kind == 4:
		return fmt.Sprintf("^%d;%dH", y, x)
	case kind == 5 && !model.cur.origin:
		return fmt.Sprintf("^%d;%dr", y, y+n+1)
	case kind == 6 && model.withinMargins():
		return fmt.Sprintf("^%d%s\r", n, pick(random, "L|M"))
	case kind == 7 && model.cur.x+2*n <= model.cols:
		return fmt.Sprintf("^%d%s", n, pick(random, "@|P|X"))
	case kind == 8:
		return fmt.Sprintf("^%d%s", n, pick(random, "A|B|C|D|E|F|G|S|T|Z|d"))
	}
	return pick(random, "\r|\n|\t|\x1bD|\x1bE|\x1bM|\x1bH|^g|^K|^1K|^2K|^J|^1J|^?6h|^?6l|\x1b7^H\x1b8")
}

func TestScreensMatchTmuxOnRealPrograms(t *testing.T) {
	type step struct{ keys, until string }
	for name, c := range map[string]struct {
		args  []string
		steps []step
	}{
		"vim": {[]string{"-N", "-u", "NONE", "-i", "NONE", "-n", "-c", "syntax on | set number cursorline", "sample.go"}, []step{
			{"", "line 1 "}, {"\x06\x06", "line 60 "}, {":vsplit\r50%\x05\x05\x05", "line 100 "},
			{"oadded 世界\x1b", "added"}, {":split\rG3dd", "line 199 "},
		}},
		"less": {[]string{"-R", "sample.go"}, []step{{"", "line 1 "}, {" ", "line 40 "}, {"/line 150\r", "line 160 "}, {"kkk", "line 147 "}}},
		"htop": {[]string{"--readonly", "-d", "100", "-p", fmt.Sprint(os.Getpid())}, []step{{"", "Quit"}, {"h", "select sort column"}, {" S", "Categories"}}},
	} {
		t.Run(name, func(t *testing.T) {
			m := startTmux(t)
			var sample strings.Builder
			for i := range 200 {
				fmt.Fprintf(&sample, "var v%d = \"世界\"\t// line %d .\n", i, i+1)
			}
			if err := os.WriteFile(filepath.Join(m.dir, "sample.go"), []byte(sample.String()), 0o600); err != nil {
				t.Fatal(err)
			}
			cmd := exec.Command(sandtest.NeedProgram(t, name), c.args...)
			cmd.Dir, cmd.Env = m.dir, []string{"HOME=" + m.dir, "TERM=xterm-256color", "LANG=C.UTF-8"}
			p := record(t, cmd, 100, 30)
			for _, s := range c.steps {
				m.compare(s.until, p.typeAndWait(s.keys, s.until), 100, 30)
			}
		})
	}
}

// recording is a program that runs on the emulator, with all that it has written.
type recording struct {
	t      *testing.T
	master *os.File
	term   *Terminal
	chunks chan []byte
	out    []byte
}

func record(t *testing.T, cmd *exec.Cmd, cols, rows uint16) *recording {
	t.Helper()
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: cols, Rows: rows})
	if err != nil {
		t.Fatal(err)
	}
	r := &recording{t: t, master: master, term: New(int(cols), int(rows)), chunks: make(chan []byte, 4096)}
	t.Cleanup(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), master.Close() })
	go func() {
		for {
			buf := make([]byte, 4096)
			n, err := master.Read(buf)
			if err != nil {
				return
			}
			r.chunks <- buf[:n]
		}
	}()
	return r
}

// cutOff says whether the output ends inside a character or a sequence, where terminals may differ.
func (r *recording) cutOff() bool {
	return r.term.parser.state != inGround || len(r.term.parser.partial) > 0
}

func (r *recording) typeAndWait(keys, until string) string {
	r.t.Helper()
	_, _ = r.master.WriteString(keys)
	for timeout := time.After(patience); len(r.chunks) > 0 || r.cutOff() || !strings.Contains(r.term.Text(), until); {
		select {
		case chunk := <-r.chunks:
			r.out = append(r.out, chunk...)
			_, _ = r.term.Write(chunk)
			_, _ = r.master.Write(r.term.Replies())
		case <-timeout:
			r.t.Fatalf("%q never showed:\n%s", until, r.term.Text())
		}
	}
	return string(r.out)
}
