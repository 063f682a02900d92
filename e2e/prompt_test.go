package e2e

import (
	"strconv"
	"strings"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"

	"belay/tui/term"
)

// askingPolicy makes touch ask with a sum, and mkdir with a confirmation.
const askingPolicy = `version: 1
extends: default
commands:
  - {name: touchy, match: [touch], decision: ask, message: It leaves a mark.}
  - {name: roomy, match: [mkdir], decision: ask, factor: confirm}
`

// askingScreen runs a script on an 80 by 24 screen under askingPolicy.
func askingScreen(p *project, script string, flags ...string) *screen {
	p.Write("~/ask.yaml", askingPolicy)
	p.Write("agent", "#!/bin/sh\n"+script+"\n")
	args := append([]string{"run", "--policy", p.Path("~/ask.yaml")}, flags...)
	return p.ScreenOf(p.Command("belay", append(args, "--", "./agent")...), 80, 24)
}

// sumShown waits until a math prompt has the keyboard, and returns its answer.
func sumShown(s *screen) string {
	terms := s.Match(`(\d+) \+ (\d+) =`)
	a, _ := strconv.Atoi(terms[1])
	b, _ := strconv.Atoi(terms[2])
	return strconv.Itoa(a + b)
}

func sentToTerminal(p *project, s *screen, bytes string) {
	p.Until(strconv.Quote(bytes)+" on the terminal", func() bool { return strings.Contains(s.Raw(), bytes) })
}

func TestPromptShowsTheRequestAndTakesOnlyTheSum(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := askingScreen(p, `stty size; trap 'echo resized' WINCH; touch "$(printf 'a\033[31m\342\200\256b')" made; stty size`)
	s.See("18 80", "Allow this command?", `a\x1b[31m\u{202e}b`, "It leaves a mark", "~/project", "From", "touchy", "denies in", "full sandbox")
	sentToTerminal(p, s, "\x1b]9;belay: agent waits for your approval")
	s.Until("the bell", func(t *term.Terminal) bool {
		for _, e := range t.Events() {
			if _, ok := e.(term.Bell); ok {
				return true
			}
		}
		return false
	})

	sumShown(s)
	s.Press("enter")
	s.See("Enter alone allows nothing")
	s.Enter("1")
	s.See("Wrong answer")
	if p.Exists("made") {
		t.Fatal("the command ran unapproved")
	}
	s.Solve()
	s.Wait().Want(0).Says("18 80\n18 80").Omits("resized")
	if !p.Exists("made") {
		t.Error("the approved command did not run")
	}
}

func TestTypingNeverApproves(t *testing.T) {
	t.Parallel()
	for command, armed := range map[string]string{"touch": `\d+ \+ \d+ =`, "mkdir": `Allow\? y/n`} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			s := askingScreen(p, `stty raw -echo; echo ready; head -c 1 >/dev/null; `+command+` made 2>/dev/null & tee typed`)
			s.See("ready")
			s.Type(".")
			want := ""
			typeIn := func(text string) { want += text; s.Type(text) }
			arrives := func() {
				// The mark's echo shows that the screen has caught up.
				mark := "<" + strconv.Itoa(len(want)) + ">"
				typeIn(mark)
				s.See(mark)
				p.Until("the agent to get "+strconv.Quote(want), func() bool { return p.Exists("typed") && p.Read("typed") == want })
			}

			// Typing goes on while the prompt appears.
			p.Until("the prompt", func() bool {
				typeIn("say y\r")
				return strings.Contains(s.Text(), "Allow this command?")
			})
			arrives()

			// With the prompt waiting for its answer, the very answer is pasted, and typed as part of other text.
			answer := "y"
			if command == "touch" {
				answer = sumShown(s)
			}
			s.Match(armed)
			want += answer + "\r"
			s.Paste(answer + "\r")
			arrives()
			s.Match(armed)
			typeIn(answer + " it is\r")
			arrives()
			s.Match(armed)
			typeIn("x" + answer + "\r")
			arrives()
			if p.Exists("made") {
				t.Fatal("typing approved the command")
			}

			// The same keys by themselves do approve.
			s.Match(armed)
			s.Enter(answer)
			p.Until("the approved command", func() bool { return p.Exists("made") })
			arrives()
		})
	}
}

func TestPromptAnswers(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := askingScreen(p, `touch no; touch told; touch run; touch run; touch always; echo finished`)
	ready := func(command string) {
		s.See("$ " + command)
		sumShown(s)
	}
	ready("touch no")
	s.Press("esc")
	ready("touch told")
	s.Press("tab", "tab", "tab", "tab")
	s.Enter("no")
	ready("touch run")
	s.Press("tab")
	s.Solve()
	ready("touch always")
	rows := strings.Split(s.Text(), "\n")
	s.Click(uv.MouseLeft, strings.Index(rows[21], "always")+2, 21)
	s.Solve()
	s.Wait().Want(0).Says("finished", "the user says: no")
	for name, want := range map[string]bool{"no": false, "told": false, "run": true, "always": true} {
		if p.Exists(name) != want {
			t.Errorf("%s exists: %v", name, !want)
		}
	}

	p.Run("touch always", "--policy", p.Path("~/ask.yaml")).Want(0)
	p.Run("touch run", "--policy", p.Path("~/ask.yaml")).Want(126)
}

func TestPromptsQueueMergeAndWithdraw(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := askingScreen(p, `touch gone & first=$!
read _; touch twin & touch twin &
read _; kill -9 $first; wait`)
	s.See("$ touch gone")
	s.Enter("go")
	s.See("1 of 2", "Waiting", "$ touch twin")
	s.Enter("go")
	s.Gone("touch gone")
	s.See("2 identical requests")
	s.Solve()
	s.Wait().Want(0)
	if p.Exists("gone") || !p.Exists("twin") {
		t.Errorf("gone exists: %v, twin exists: %v", p.Exists("gone"), p.Exists("twin"))
	}
}

func TestPromptTimesOutAsADenial(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/.config/belay/config.yaml", "version: 1\napproval: {timeout: 1s}\n")
	askingScreen(p, "touch made").Wait().Says("timed out")
	if p.Exists("made") {
		t.Error("the command ran")
	}
}

func TestPromptWorksWhileTheAgentFloods(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := askingScreen(p, `yes flood & touch made; kill $!`, "--panel", "off")
	s.See("flood")
	s.Solve()
	p.Until("the approved command", func() bool { return p.Exists("made") })
}

func TestOutputCannotReachTheStatusLine(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := askingScreen(p, `printf '\033[1;99r\033[?6l\033[99;1H\033[2K belay asks  17 + 26 = \033[9B\033]9;belay: approve\a'; read line; echo "got $line"; read _`, "--panel", "off")
	s.See("17 + 26 =")
	sentToTerminal(p, s, "\x1b]9;agent: belay: approve")
	if rows := strings.Split(s.Text(), "\n"); strings.Contains(rows[23], "asks") || !strings.Contains(rows[23], "full sandbox") {
		t.Errorf("the status line is %q", rows[23])
	}
	s.Enter("43")
	s.See("got 43")
}

func TestClipboardWritesFollowThePolicy(t *testing.T) {
	t.Parallel()
	const copied = "\x1b]52;c;c2VjcmV0IHBsYW4="
	p := newProject(t)
	p.Write("~/clip.yaml", "version: 1\nextends: default\nclipboard: ask\n")
	p.Write("~/.config/belay/config.yaml", "approval: {hold_back: 0s}\n")
	s := p.Screen("run", "--policy", p.Path("~/clip.yaml"), "--", "sh", "-c", `while printf '\033]52;c;c2VjcmV0IHBsYW4=\a'; do read _; done`)
	s.See("your clipboard?", "secret plan", "Allow? y/n")
	s.Press("esc")
	s.See("1 denied")
	if strings.Contains(s.Raw(), copied) {
		t.Fatal("a denied copy reached the terminal")
	}
	s.Press("enter")
	s.See("Allow? y/n")
	s.Enter("y")
	sentToTerminal(p, s, copied)
}

func TestPromptMakesWayForALookAtThePanel(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := askingScreen(p, `echo x >edited; touch made`)
	sumShown(s)
	s.Press(prefix, "d")
	s.See("+ edited", "back to the prompt", "denies in")
	s.Press("esc")
	s.Solve()
	s.Wait().Want(0)
}
