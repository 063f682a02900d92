package handover

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"belay/assets"
)

// The stand-ins keep their state in $STAND, and take this machine with another HOME for the guest.
var standIns = map[string]string{
	"limactl": `echo "$1" >>"$STAND/calls"
		case $1 in
		list) echo 'belayer Running'; [ ! -e "$STAND/status" ] || echo "belay $(cat "$STAND/status")" ;;
		create) [ ! -e "$STAND/old" ] && cat >"$STAND/template" && echo Stopped >"$STAND/status" ;;
		start) echo noise; echo Running >"$STAND/status" ;;
		shell) [ "$4" = belay ] && shift 4 && cd / && HOME=$STAND/guest exec "$@" ;;
		esac`,
	"wsl.exe": `[ "$1" = --list ] && exec cat "$STAND/table"
		[ "$1 $2 $3" = '--distribution Debian --exec' ] && shift 3 && cd / && HOME=$STAND/guest exec "$@"`,
	"guest/bin/belay": `pwd; printf '[%s]' "$@"; cat - ~/.config/belay/policy.yaml 2>/dev/null; exit 7`,
}

type rig struct {
	t   *testing.T
	dir string
	Call
}

func newRig(t *testing.T) *rig {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	r := &rig{t, dir, Call{Args: []string{"run", "--", "true"}, Dir: dir + "/home/my app", Home: dir + "/home", Config: dir + "/home/config", Runs: true, Makes: true}}
	for name, script := range standIns {
		r.write(name, "#!/bin/sh\n"+script+"\n")
	}
	r.write("guest/.profile", "PATH=$HOME/bin\ncommand -v belay >/dev/null && PATH=$PATH:/usr/bin:/bin\n")
	r.write("home/my app/a", "")
	r.table("* Debian  Wird ausgeführt  2")
	t.Setenv("STAND", dir)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("PATH", dir+":/usr/bin:/bin")
	return r
}

func (r *rig) write(name, text string) {
	path := filepath.Join(r.dir, name)
	if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o755) != nil {
		r.t.Fatalf("cannot write %s", path)
	}
}

func (r *rig) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(text)
}

// table is what wsl.exe lists, with a zero after each byte as in UTF-16.
func (r *rig) table(row string) {
	r.write("table", strings.Join(strings.Split("  NAME  STATUS  VERSION\r\n  Old  Beendet  1\r\n"+row+"\r\n", ""), "\x00"))
}

// want returns the standard output. A refusal on either side has status 125.
func (r *rig) want(g Guest, status int, text string) string {
	r.t.Helper()
	var stdout, stderr strings.Builder
	r.Stdin, r.Stdout, r.Stderr = strings.NewReader("input"), &stdout, &stderr
	got, err := Run(g, r.Call)
	if err != nil {
		got = 125
		stderr.WriteString(err.Error())
	}
	if all := stdout.String() + stderr.String(); got != status || !strings.Contains(all, text) {
		r.t.Errorf("%T: want %d and %q, got %d:\n%s", g, status, text, got, all)
	}
	return stdout.String()
}

func TestTheGuestGetsTheCommandAsItWasTyped(t *testing.T) {
	for _, g := range []Guest{Lima{}, WSL{}} {
		r := newRig(t)
		r.Args = []string{"run", "--", "sh", "-c", `echo "$HOME" 'a\b'; *`, ""}
		if got, want := r.want(g, 7, ""), r.Dir+"\n"+`[run][--][sh][-c][echo "$HOME" 'a\b'; *][]input`; got != want {
			t.Errorf("%T: got %q, want %q", g, got, want)
		}
	}
}

func TestTheVMIsMadeOnceAndStartedWhenStopped(t *testing.T) {
	r := newRig(t)
	r.Makes = false
	if r.want(Lima{}, 125, "has not been made"); (Lima{}).Exists() {
		t.Error("the VM exists")
	}
	r.Makes = true
	r.write("calls", "")
	r.want(Lima{}, 7, "making its Linux VM")
	r.want(Lima{}, 7, "")
	r.write("status", "Stopped")
	r.want(Lima{}, 7, "starting its Linux VM")
	if calls := strings.Join(strings.Fields(r.read("calls")), " "); calls != "list create start shell list shell list start shell" {
		t.Errorf("limactl was asked to %s", calls)
	}
	if r.read("template") != assets.Lima || !(Lima{}).Exists() {
		t.Errorf("the VM was made from %q", r.read("template"))
	}
}

func TestTheUsersPolicyHoldsInTheGuest(t *testing.T) {
	r := newRig(t)
	r.write("home/config/policy.yaml", "the rules")
	r.want(WSL{}, 7, "the rules")
	r.want(WSL{}, 7, "the rules")

	r = newRig(t)
	r.write("guest/.config/belay/policy.yaml", "the guest's")
	r.want(WSL{}, 7, "the guest's")
	r.write("home/config/policy.yaml", "the rules")
	r.want(WSL{}, 125, "settings of its own")
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		guest  Guest
		change func(*rig)
	}{
		"brew install lima":          {Lima{}, func(r *rig) { r.t.Setenv("PATH", r.Home) }},
		"Lima 2.0 or later":          {Lima{}, func(r *rig) { r.write("old", "") }},
		"outside your home":          {Lima{}, func(r *rig) { r.Dir = "/usr" }},
		"all of your home":           {Lima{}, func(r *rig) { r.Dir = r.Home }},
		"change all of your":         {WSL{}, func(r *rig) { r.Args = []string{"run", "--workspace=../..", "--", "true"} }},
		"hint: wsl --install Debian": {WSL{}, func(r *rig) { r.t.Setenv("PATH", r.Home) }},
		"has no distribution":        {WSL{}, func(r *rig) { r.write("table", "") }},
		"--set-version Debian 2":     {WSL{}, func(r *rig) { r.table("* Debian  Stopped  1") }},
		"Docker's own":               {WSL{}, func(r *rig) { r.table("* docker-desktop  Running  2") }},
		"cannot see":                 {WSL{}, func(r *rig) { r.Dir += "/absent" }},
		"apt-get install":            {Lima{}, func(r *rig) { r.write("guest/.profile", "PATH=/absent\n") }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c.change(r)
			if ran := r.want(c.guest, 125, name); ran != "" {
				t.Errorf("it ran: %s", ran)
			}
		})
	}
}

func TestWindowsPathsInBelaysOwnFlagsAreTranslated(t *testing.T) {
	c := Call{Dir: `C:\src`, Args: []string{"run", "--policy", `D:\p.yaml`, `--events=out\e`, "--workspace", "app", "--", "ls", "--policy", `C:\x`}}
	want := []string{"run", "--policy", "/mnt/d/p.yaml", "--events=out/e", "--workspace", "app", "--", "ls", "--policy", `C:\x`}
	if args, workspace := c.translate(); !slices.Equal(args, want) || workspace != "/mnt/c/src/app" {
		t.Errorf("%q in %s", args, workspace)
	}
	c.Opaque = true
	if args, workspace := c.translate(); !slices.Equal(args, c.Args) || workspace != "/mnt/c/src" {
		t.Errorf("an agent's: %q in %s", args, workspace)
	}
}
