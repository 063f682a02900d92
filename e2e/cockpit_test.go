package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"

	"belay/internal/mockmodel"
	"belay/internal/sandtest"
	"belay/tui/term"
)

// shellScreen is an interactive sh that has shown its prompt.
func shellScreen(p *project, cols, rows int, flags ...string) *screen {
	p.Env = append(p.Env, "PS1=sh> ")
	args := append(append([]string{"run"}, flags...), "--", "sh")
	s := p.ScreenOf(p.Command("belay", args...), cols, rows)
	s.See("sh>")
	return s
}

// clickOn clicks the last place where the screen shows some text.
func clickOn(s *screen, text string) {
	s.See(text)
	all := s.Text()
	before := strings.Split(all[:strings.LastIndex(all, text)], "\n")
	s.Click(uv.MouseLeft, len([]rune(before[len(before)-1])), len(before)-1)
}

func TestFeedExplainsADenialAndAllowsIt(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write(".env", "PASSWORD=hunter2\n")
	s := shellScreen(p, 80, 24)
	s.Enter("cat .env; cat .env")
	s.Match(`denied +read \.env ×2 +cat · \S+`)
	s.See("2 denied")

	s.Press(prefix, "f", "enter")
	s.See("Rule", "Chain", "└ cat .env", "2 times")
	s.Match(`Source +\S+\.yaml:\d+`)
	s.Press("a")
	s.See("Allow this from now on?", "op: read", `target: "`+p.Path(".env"), "Allow? y/n")
	s.Press("enter")
	s.See("Enter alone allows nothing")
	s.Enter("y")
	s.See("granted")
	s.Press("esc")
	s.Enter("cat .env")
	s.See("PASSWORD=hunter2")
	p.Run("cat .env").Want(1)
}

func TestAllowingFromTheFeedTakesTheRulesFactor(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/p.yaml", "version: 1\nextends: default\ncommands: [{name: never, match: [touch], decision: deny}]\n")
	s := shellScreen(p, 80, 24, "--policy", p.Path("~/p.yaml"), "--panel", "off")
	s.Enter("touch made")
	s.See("✗ denied run touch made")
	s.Press(prefix, "a")
	s.See(`overrides: "never"`)
	sumShown(s)
	s.Press("tab")
	s.Enter("1")
	s.See("Wrong answer")
	s.Solve()
	s.See("allowed from now on")
	p.Run("touch made", "--policy", p.Path("~/p.yaml")).Want(0)
}

func TestFeedFiltersSearchesAndPauses(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write(".env", "A=1\n")
	p.Write(".env.local", "A=1\n")
	s := shellScreen(p, 140, 24)
	s.Enter("cat .env .env.local 2>/dev/null; uname")
	s.See("read .env.local", "following")
	s.Press(prefix, "f", "space")
	s.See("paused")
	s.Press("/")
	s.Enter("LOCAL")
	s.See("/LOCAL")
	s.Gone("read .env ")
	s.Press("esc", "v", "v", "v", "v")
	s.See("everything", "run uname", "read .env ")
	s.Press("i")
	s.See("command · everything")
	s.Gone("read .env")
}

func TestWideScreenShowsEveryView(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("notes.txt", "one\ntwo\n")
	p.Write("old.txt", "a\nb\nc\n")
	s := shellScreen(p, 200, 50)
	s.Enter(`stty size; printf 'one\n2\n3\n' >notes.txt; echo new >new.txt; : >old.txt; sleep 600`)
	s.See("49 128", "Feed", "Network")
	s.Match(`~ notes\.txt +\+2 −1`)
	s.Match(`\+ new\.txt +\+1`)
	s.Match(`└ sleep 600 +\d+% +[\d.]+[KM]`)

	clickOn(s, "Changes")
	s.See("enter diff")
	s.Press("down", "enter")
	s.See("− two")
	s.Press(prefix, "f", "esc", "ctrl+c")
	s.Enter("exit 3")
	s.Wait().Want(3).Says("49 128", "~ notes.txt +2 −1")
	p.Sh(s.Match(`Undo +(belay .*)`)[1] + " --yes")
	if p.Read("notes.txt") != "one\ntwo\n" || p.Exists("new.txt") {
		t.Error("the summary's command did not undo the run")
	}
}

func TestSummaryTellsWhatWasDenied(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write(".env", "A=1\n")
	p.Screen("run", "--", "cat", ".env").Wait().Want(1).Says("Permission denied", "Denied", "read .env", "nothing").Omits("rollback")
}

func TestPauseResumeAndEnd(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := shellScreen(p, 80, 24)
	s.Press(prefix, "p")
	s.See("paused")
	s.Enter(": >made")
	s.Press(prefix, "t")
	s.Match(`sh +stopped`)
	if p.Exists("made") {
		t.Fatal("a paused shell ran a command")
	}
	s.Press("p")
	p.Until("the resumed shell", func() bool { return p.Exists("made") })

	s.Press("x", "n", "esc")
	s.Enter("echo still $((6*7))")
	s.See("still 42")
	s.Press(prefix, "x", "y", "enter")
	s.Wait().Says("ended")
}

func TestEnvelopeWidensFromTheScreen(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := shellScreen(p, 80, 24, "--envelope", "src/**")
	s.Enter("echo x >'a*'")
	s.See("1 denied")
	s.Press(prefix, "e")
	s.See("src/**", `Also write to: a\*`)
	s.Press("enter")
	s.See("now includes")
	s.Enter("echo x >ab; echo x >'a*'")
	p.Until("the write", func() bool { return p.Exists("a*") })
	if p.Exists("ab") {
		t.Error("the agent's file name brought a wildcard into the envelope")
	}
}

func TestNetworkViewAndPublishing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "curl")
	sandtest.NeedProgram(t, "python3")
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("x", 20<<10)) }))
	defer host.Close()
	_, port, _ := net.SplitHostPort(host.Listener.Addr().String())
	p.Write("~/p.yaml", "version: 1\nextends: default\nnetwork:\n  - {hosts: ['localhost:"+port+"'], decision: allow}\n  - {hosts: [closed.test], decision: deny}\n")
	p.Write("page.txt", "from inside")
	s := shellScreen(p, 80, 24, "--policy", p.Path("~/p.yaml"))
	s.Enter("curl -so /dev/null localhost:" + port + "; curl -s closed.test >/dev/null; python3 -m http.server -b 127.0.0.1 8123")
	s.See("listen localhost:8123")
	s.Press(prefix, "o")
	response, err := http.Get(s.Match(`published at (http://localhost:\d+)`)[1] + "/page.txt")
	must(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "from inside" {
		t.Errorf("the published server says %q", body)
	}
	s.Press(prefix, "n")
	s.Match(`✓ localhost:` + port + ` .*↑\d+B ↓20K`)
	s.Match(`✗ closed\.test.*denied`)
	s.Match(`server on 8123 +at localhost`)
}

func TestDroppedVariablesAreNamedAtTheStart(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	var names []string
	for i := range 8 {
		names = append(names, fmt.Sprintf("SERVICE_%d_SECRET_KEY", i))
		p.Env = append(p.Env, names[i]+"=made-up")
	}
	s := shellScreen(p, 80, 24, "--panel", "off")
	s.See(names...)
	s.Enter("stty size")
	s.See("23 80")
}

func TestPrefixCanBeChangedAndHelpListsTheKeys(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/.config/belay/config.yaml", "version: 1\nscreen: {prefix: C-g}\n")
	s := p.Screen("run", "--", "sh", "-c", "stty raw -echo; echo ready; cat -v")
	s.See("ready", "ctrl+g menu")
	s.Press(prefix, "ctrl+g", "ctrl+g", "ctrl+c")
	s.See(`^\^G^C`)
	s.Press("ctrl+g")
	clickOn(s, "? keys")
	s.See("The prefix key is ctrl+g", "Go to the feed")
	s.Press("G")
	s.See("Delete a word")
}

func TestColoursSuitTheTerminal(t *testing.T) {
	t.Parallel()
	// The bar's background shows which theme is in use, and the agent prints the colour that it is told.
	for name, c := range map[string]struct {
		env        string
		background term.Color
		told       string
		bar        term.Color
	}{
		"dark":     {"COLORTERM=truecolor", term.RGB(0x10, 0x20, 0x30), "rgb:1010/2020/3030", term.RGB(0x26, 0x2c, 0x34)},
		"light":    {"COLORTERM=truecolor", term.RGB(0xff, 0xfe, 0xfd), "rgb:ffff/fefe/fdfd", term.RGB(0xe9, 0xec, 0xef)},
		"no color": {"NO_COLOR=1", term.RGB(0, 0, 1), "rgb:0000/0000/0101", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.Env = append(p.Env, c.env)
			p.Write("agent", "#!/bin/sh\nstty raw -echo; echo ready; head -c 1 >/dev/null; printf '\\033]11;?\\a'; cat -v\n")
			s := p.ScreenOf(p.Command("sh", "-c", "read _; exec belay run -- ./agent"), 80, 24)
			s.Look(func(t *term.Terminal) { t.SetOuter(term.Outer{Background: c.background}) })
			s.Press("enter")
			s.See("ready")
			s.Until("the theme", func(t *term.Terminal) bool { return t.Cell(40, 23).Style.Bg == c.bar })
			s.Type(".")
			s.See(c.told)
			if c.bar == 0 && strings.Contains(s.Raw(), "38;") {
				t.Error("a colour was drawn")
			}
		})
	}
}

func TestPickerOffersWhatIsInstalled(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/bin/gemini", "#!/bin/sh\necho gemini runs as $$\n")
	path := p.Path("~/bin") + ":/usr/bin:/bin"
	p.Env = append(p.Env, "PATH="+path)
	p.Belay().Want(0).Says("belay gemini", "belay run -- sh", "belay demo")

	s := p.Screen()
	s.Press(s.Match(`(\d) +gemini`)[1])
	s.Wait().Want(0).Says("gemini runs as", "Changed")

	s = p.Screen()
	s.See("demo")
	s.Press("esc")
	s.Wait().Want(0).Omits("Changed")
}

func TestStatusLineCountsTokens(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "curl")
	model := httptest.NewServer(mockmodel.New("hello"))
	defer model.Close()
	p.Env = append(p.Env, "ANTHROPIC_BASE_URL="+model.URL, "ANTHROPIC_API_KEY=made-up-key")
	p.Write("~/bin/claude", `#!/bin/sh
while curl -so /dev/null "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" -H 'anthropic-version: 2023-06-01' \
	-H 'content-type: application/json' -d '{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"hi"}]}' && read _; do :; done
`)
	s := p.Screen("run", "--", p.Path("~/bin/claude"))
	s.Match(`claude · .*120 tokens`)
	s.Press("enter")
	s.Match(`claude · .*240 tokens`)
	s.Press("ctrl+d")
	s.Wait().Says("240 tokens")
}

func TestAKeyThatComesWhileAPauseBeginsEndsIt(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.Screen("run", "--", "sh", "-c", "trap 'echo went on' CONT; echo ready; while :; do read _; done")
	s.Match(`(?m)^ready`)
	s.Press(prefix, "p", prefix, "p")
	s.Match(`(?m)^went on`)
}
