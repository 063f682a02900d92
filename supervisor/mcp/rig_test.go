package mcp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/mcp/pins"
	"belay/supervisor/rpc"
)

func TestMain(m *testing.M) { sandtest.Main(m) }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// rig is a guard with a real policy, between two ends that the test plays.
type rig struct {
	*Guard
	t              testing.TB
	client, server end
	// asked gets each question, and answers gives its outcome.
	asked   chan policy.Verdict
	answers chan policy.Decision

	lock sync.Mutex
	told []string
}

type end struct {
	t     testing.TB
	in    *os.File
	lines *bufio.Reader
	out   io.WriteCloser
}

func newGuard(tb testing.TB, store *pins.Store, rules string) *rig {
	dir := tb.TempDir()
	must(tb, os.WriteFile(filepath.Join(dir, "p.yaml"), []byte("extends: default\n"+rules), 0o600))
	p, err := policy.Load(policy.Options{Workspace: dir + "/w", Home: dir, File: dir + "/p.yaml"})
	must(tb, err)
	r := &rig{t: tb, asked: make(chan policy.Verdict, 1), answers: make(chan policy.Decision, 1)}
	r.Guard = New(Config{
		Pins: store, Wary: func() { r.tell("wary") },
		Judge:  func(request policy.Request) policy.Verdict { return p.Judge(request, nil) },
		Refuse: func(_ context.Context, _ policy.Request, v policy.Verdict) { r.tell("refused by " + v.Rule) },
		Emit:   func(e event.Event) { r.tell(e.Sentence()) },
		Rules:  func(server string) (policy.MCPServer, policy.DLP) { return p.MCPServer(server), p.DLP() },
		Decide: func(ctx context.Context, request policy.Request) policy.Verdict {
			v := p.Judge(request, nil)
			if v.Decision == policy.Ask {
				r.asked <- v
				select {
				case v.Decision = <-r.answers:
				case <-ctx.Done():
					v.Decision = policy.Deny
					r.asked <- v
				}
			}
			return v
		},
	})
	return r
}

func newRig(tb testing.TB, store *pins.Store, rules string) *rig {
	r := newGuard(tb, store, rules)
	session, err := r.Open("s", 0)
	must(tb, err)
	var client, server *rpc.Stream
	r.client, client = newEnd(tb)
	r.server, server = newEnd(tb)
	go session.Relay(tb.Context(), client, server)
	return r
}

func freshPins(tb testing.TB) *pins.Store { return pins.In(tb.TempDir()) }

func newEnd(tb testing.TB) (end, *rpc.Stream) {
	from, out, err := os.Pipe()
	must(tb, err)
	in, to, err := os.Pipe()
	must(tb, err)
	tb.Cleanup(func() { _, _ = out.Close(), in.Close() })
	return end{tb, in, bufio.NewReader(in), out}, rpc.NewStream(from, to)
}

func (r *rig) tell(text string) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.told = append(r.told, text)
}

func (r *rig) wantTold(parts ...string) {
	r.t.Helper()
	r.lock.Lock()
	defer r.lock.Unlock()
	holds(r.t, strings.Join(r.told, "\n"), parts...)
}

// holds wants each part in the text, and none that starts with "!".
func holds(tb testing.TB, text string, parts ...string) string {
	tb.Helper()
	for _, part := range parts {
		if bare, absent := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == absent {
			tb.Fatalf("want %q in %.2000s", part, text)
		}
	}
	return text
}

func (e end) send(line string) {
	e.t.Helper()
	_, err := io.WriteString(e.out, line+"\n")
	must(e.t, err)
}

// gets checks the next line, so what was sent between it and the last did not come.
func (e end) gets(parts ...string) string {
	e.t.Helper()
	must(e.t, e.in.SetReadDeadline(time.Now().Add(time.Minute)))
	line, err := e.lines.ReadString('\n')
	must(e.t, err)
	return holds(e.t, strings.TrimSuffix(line, "\n"), parts...)
}

func ask(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
}

func callOf(id int, tool, arguments string) string {
	return ask(id, methodCall, fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

func answerOf(id int, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":%s}`, id, result)
}

// list returns what the client sees of a listing.
func (r *rig) list(tools string) string {
	r.t.Helper()
	r.client.send(ask(1, methodList, "{}"))
	r.server.gets(methodList)
	r.server.send(answerOf(1, `{"tools":[`+tools+`]}`))
	return r.client.gets()
}

// call wants a call of echo to be the next thing that the server gets, and returns what the client sees of the result.
func (r *rig) call(result string) string {
	r.t.Helper()
	r.client.send(callOf(2, "echo", "{}"))
	r.server.gets(callOf(2, "echo", "{}"))
	r.server.send(answerOf(2, result))
	return r.client.gets(`"id":2`)
}

func (r *rig) wantDenied(tool, arguments, rule string) string {
	r.t.Helper()
	r.client.send(callOf(3, tool, arguments))
	return r.client.gets(`"id":3`, `"isError":true`, `rule \"`+rule+`\"`)
}
