package prompt

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"belay/approval"
	"belay/policy"
	"belay/tui/keys"
	"belay/tui/theme"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func question(id uint64, factor policy.Factor, argv ...string) approval.Prompt {
	r := policy.Request{Kind: policy.KindCommand, Op: policy.OpExec, Command: policy.Command{Argv: argv}}
	v := policy.Verdict{Rule: "risky", Reason: "It deletes files."}
	return approval.Prompt{
		Question: approval.Question{Request: r, Verdict: v, Dir: "/p", Chain: []string{"claude", "make"}, Grant: approval.GrantFor(r, v)},
		ID:       id, Factor: factor, Challenge: "17 + 26 =", Deadline: start.Add(time.Minute), Waiting: 1,
	}
}

func press(r rune) tea.Msg {
	switch r {
	case '\r', '\t', '\x1b', '\x7f':
		return tea.KeyPressMsg{Code: r}
	}
	return tea.KeyPressMsg{Code: r, Text: string(r)}
}

// bench drives a model as the app does, and collects what comes out.
type bench struct {
	Model
	now     time.Time
	passed  []tea.Msg
	answers []approval.Answer
}

func open(prompts ...approval.Prompt) *bench {
	b := &bench{now: start}
	b.take(b.Set(prompts, b.now))
	return b
}

func (b *bench) take(r Result) {
	b.passed = append(b.passed, r.Pass...)
	if r.Answer != nil {
		b.answers = append(b.answers, *r.Answer)
	}
}

func (b *bench) wait(d time.Duration) {
	end := b.now.Add(d)
	for wake := b.Wake(b.now); !wake.After(end); wake = b.Wake(b.now) {
		b.now = wake
		b.take(b.Tick(b.now))
	}
	b.now = end
}

// play types a script, in which _ is a pause and | begins a paste of the rest.
func (b *bench) play(script string) {
	typed, pasted, _ := strings.Cut(script, "|")
	for _, r := range typed {
		if r == '_' {
			b.wait(Pause)
			continue
		}
		b.take(b.Input(press(r), b.now))
		b.wait(10 * time.Millisecond)
	}
	if pasted != "" {
		b.take(b.Input(tea.PasteMsg{Content: pasted}, b.now))
	}
	b.wait(Pause)
}

func (b *bench) agentGot() string {
	text := ""
	for _, msg := range b.passed {
		switch msg := msg.(type) {
		case tea.PasteMsg:
			text += msg.Content
		case tea.KeyPressMsg:
			text += string(msg.Code)
		}
	}
	return text
}

func TestKeys(t *testing.T) {
	const math, confirm = policy.FactorMath, policy.FactorConfirm
	allow := func(scope approval.Scope, proof string) []approval.Answer {
		return []approval.Answer{{Allow: true, Scope: scope, Proof: proof}}
	}
	for _, c := range []struct {
		name   string
		factor policy.Factor
		script string
		agent  string
		want   []approval.Answer
	}{
		{"the sum allows once", math, "_43\r", "", allow(approval.Once, "43")},
		{"a slip can be mended", math, "_44\x7f3\r", "", allow(approval.Once, "43")},
		{"for this run", math, "_\t43\r", "", allow(approval.ThisRun, "43")},
		{"always", confirm, "_\t\ty\r", "", allow(approval.Project, "")},
		{"enter alone", math, "_\r", "", nil},
		{"enter alone at a confirm", confirm, "_\r", "", nil},
		{"y alone", confirm, "_y", "", nil},
		{"esc denies", math, "_\x1b", "", []approval.Answer{{}}},
		{"n denies", confirm, "_n\r", "", []approval.Answer{{}}},
		{"deny needs no sum", math, "_\t\t\t\r", "", []approval.Answer{{}}},
		{"a message", math, "_\t\t\t\tuse git rm\r", "", []approval.Answer{{Message: "use git rm"}}},
		{"typing as it appears", math, "43\r", "43\r", nil},
		{"esc as it appears", confirm, "\x1b", "\x1b", nil},
		{"typing that starts again", confirm, "ok_yes\r", "okyes\r", nil},
		{"a number in a sentence", math, "_43 tests\r", "43 tests\r", nil},
		{"tabs in a sentence", math, "_\t\tx", "\t\tx", nil},
		{"a paste", math, "_|43\r", "43\r", nil},
		{"a paste after y", confirm, "_y|\r", "y\r", nil},
		{"a code", policy.FactorTOTP, "_123 456\r", "", allow(approval.Once, "123 456")},
		{"a pasted code is not the agent's", policy.FactorTOTP, "_|12345-67890-12345-67890\n", "", nil},
		{"nor is one with a slip in it", policy.FactorTOTP, "_1234x56\r", "", allow(approval.Once, "123456")},
		{"a number in a sentence at a code", policy.FactorTOTP, "_43 tests\r", "43 tests\r", nil},
		{"enter alone at a code", policy.FactorTOTP, "_\r", "", nil},
		{"a key takes no typing", policy.FactorWebAuthn, "_43\r", "43\r", nil},
		{"a paste with no brackets", confirm, "_y\rmore\r", "y\rmore\r", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := open(question(1, c.factor, "rm"))
			b.play(c.script)
			if b.agentGot() != c.agent || !reflect.DeepEqual(b.answers, c.want) {
				t.Errorf("the agent got %q and the answers are %+v", b.agentGot(), b.answers)
			}
		})
	}
}

func TestSteadyTypingReachesTheAgentWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := open(question(1, rapid.SampledFrom([]policy.Factor{policy.FactorMath, policy.FactorConfirm}).Draw(t, "factor"), "rm"))
		text := rapid.StringOf(rapid.RuneFrom([]rune("yn43 \r\t\x1b\x7f"))).Draw(t, "text")
		for _, r := range text {
			b.wait(time.Duration(rapid.Int64Range(0, int64(Pause)-1).Draw(t, "gap")))
			b.take(b.Input(press(r), b.now))
		}
		b.wait(time.Second)
		if b.agentGot() != text || b.answers != nil {
			t.Fatalf("the agent got %q and the answers are %+v", b.agentGot(), b.answers)
		}
	})
}

func TestAnAnswerNeverLandsOnTheNextPrompt(t *testing.T) {
	first, second := question(1, policy.FactorConfirm, "mild"), question(2, policy.FactorConfirm, "grave")
	b := open(first, second)
	b.play("_y")
	b.take(b.Set([]approval.Prompt{second}, b.now))
	b.play("\r")
	if b.agentGot() != "y\r" || b.answers != nil {
		t.Errorf("the agent got %q and the answers are %+v", b.agentGot(), b.answers)
	}
}

func TestALongCommandScrollsWhole(t *testing.T) {
	argv := []string{"rm", "\x1b[2J\u202egpj.exe"}
	for i := range 400 {
		argv = append(argv, fmt.Sprintf("file-%d.", i))
	}
	b, th := open(question(1, policy.FactorMath, argv...)), theme.New(true, colorprofile.TrueColor)
	seen := ""
	for range 20 {
		seen += ansi.Strip(strings.Join(b.Sheet(&th, 80, 16, start), "\n"))
		b.Scroll(keys.PageDown)
	}
	for _, want := range append(argv[2:], `\x1b[2J\u{202e}gpj.exe`, "It deletes files.", "claude › make", "denies in 60s") {
		if !strings.Contains(seen, want) {
			t.Fatalf("%q was never in view", want)
		}
	}
}

func TestTheSheetFitsAnyRoom(t *testing.T) {
	th := theme.New(true, colorprofile.TrueColor)
	rapid.Check(t, func(t *rapid.T) {
		var queue []approval.Prompt
		for i, arg := range rapid.SliceOfN(rapid.String(), 1, 6).Draw(t, "args") {
			queue = append(queue, question(uint64(i+1), policy.FactorMath, arg))
		}
		width, height := rapid.IntRange(1, 200).Draw(t, "width"), rapid.IntRange(0, 50).Draw(t, "height")
		rows := open(queue...).Sheet(&th, width, height, start)
		if len(rows) > height {
			t.Fatalf("%d rows", len(rows))
		}
		for _, row := range rows {
			if ansi.StringWidth(row) != width {
				t.Fatalf("%q is %d wide", row, ansi.StringWidth(row))
			}
		}
	})
}
