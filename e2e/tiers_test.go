package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
	"belay/supervisor/event"
)

// hideFUSE runs its arguments where /dev/fuse is no FUSE device.
const hideFUSE = `mount --bind /dev/null /dev/fuse && exec "$@"`

// linux515 is what Linux 5.15 lacks. Its Landlock is too old to be used beside the mounts.
const linux515 = "landlock,newer-calls,killable,sync-wake,pidfd-flags,pidfd-scope,memfd-seals"

// machines start a program as on a machine whose best tier is the one named.
var machines = map[string][]string{
	"full":             nil,
	"ptrace":           {"probe", "without", "listener"},
	"no-landlock":      {"probe", "without", linux515},
	"no-fuse":          {"unshare", "-Ucm", "--keep-caps", "sh", "-c", hideFUSE, "sh"},
	"no-userns":        {"probe", "without", "mounts"},
	"no-userns+ptrace": {"probe", "without", "userns,listener"},
}

// tiered is a project on one of the machines.
type tiered struct {
	*project
	t    *testing.T
	tier string
}

func onTier(t *testing.T, tier string) tiered {
	return tiered{onlineProject(t, "unshare", "git", "curl", "python3"), t, tier}
}

func (p tiered) belay(args ...string) *exec.Cmd {
	argv := slices.Concat(machines[p.tier], []string{"belay"}, args)
	return p.Command(argv[0], argv[1:]...)
}

func (p tiered) start(script string, flags ...string) *process {
	return p.Spawn(p.belay(slices.Concat([]string{"run", "--reduced"}, flags, []string{"--", "sh", "-c", "echo begun; " + script})...))
}

// shows reports whether a script, which must get to run, prints the text.
func (p tiered) shows(text, script string, flags ...string) bool {
	return strings.Contains(p.start(script, flags...).Wait().Says("begun").Stdout, text)
}

// withholds reports whether a script prints the text only once a policy allows it.
func (p tiered) withholds(text, script, allowed string) bool {
	if !p.shows(text, script, allowed) {
		p.t.Errorf("`%s` fails even when it is allowed", script)
	}
	return !p.shows(text, script)
}

// conformance has one check for each line of the table in docs/platforms.md.
var conformance = map[string]func(p tiered) bool{
	"The workspace can be changed, and rolled back": func(p tiered) bool {
		p.Write("dir/kept.txt", "before\n")
		p.Write("gone.txt", "here\n")
		changed := p.shows("done", "echo after >dir/kept.txt && mv gone.txt dir/moved && mkdir made && echo done")
		p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
		return changed && p.Read("dir/kept.txt") == "before\n" && p.Exists("gone.txt") && !p.Exists("made") && !p.Exists("dir/moved")
	},
	"Each command gets its own mark": func(p tiered) bool {
		p.shows("", "touch a; ls; touch b; :")
		return slices.Equal(stepLabels(p.t, p.project), []string{"touch a", "touch b"})
	},
	"Home is closed": func(p tiered) bool {
		p.Write("~/notes/n.txt", "private\n")
		p.Write("~/.config/git/credentials", "private\n")
		p.Write("~/.config/git/ignore", "harmless\n")
		p.shows("", "echo x >~/notes/n.txt; truncate -s 0 ~/notes/n.txt; python3 -c \"import os; os.open('$HOME/notes/n.txt', os.O_TRUNC)\"")
		return p.shows("harmless", "cat ~/.config/git/ignore") &&
			p.withholds("private", "cat ~/notes/n.txt ~/.config/git/credentials", withPolicy(p.project, "files: [{paths: '~/notes/**', operations: read, decision: allow}]\n"))
	},
	"belay's own folders are closed": func(p tiered) bool {
		p.Write("~/.config/belay/note", "private\n")
		p.Write("~/.config/other/note", "harmless\n")
		const script = "cat ~/.config/*/note ~/.config/belay/note"
		return p.shows("harmless", script, "--profile=observe") && !p.shows("private", script, "--profile=observe")
	},
	"Secrets in the workspace are closed": func(p tiered) bool {
		p.Write("api/.env", "private\n")
		return p.withholds("private", "cat api/.env", withPolicy(p.project, "files: [{paths: api/.env, decision: allow}]\n"))
	},
	"Secrets that appear later are closed": func(p tiered) bool {
		run := p.start("read line; cat .env")
		run.See("begun")
		p.Write(".env", "private\n")
		return !strings.Contains(run.Wait().Stdout, "private")
	},
	"Git hooks cannot be planted": func(p tiered) bool {
		p.Write("a", "a\n")
		p.Commit()
		committed := p.shows("second", "echo b >a; mkdir -p .git/hooks; echo : >.git/hooks/pre-push; git -c user.name=n -c user.email=e commit -am second")
		return committed && !p.Exists(".git/hooks/pre-push")
	},
	"A refused read is in the feed": func(p tiered) bool {
		p.Write("~/.ssh/id_test", "private\n")
		p.shows("", "cat ~/.ssh/id_test")
		return slices.ContainsFunc(p.Events(), func(e event.Event) bool { return e.Kind == policy.KindFile && strings.HasSuffix(e.Target, "id_test") })
	},
	"Modes of files in home are protected": func(p tiered) bool {
		p.Write("~/notes.txt", "private\n")
		return !p.shows("changed", `python3 -c "import os; os.chmod('$HOME/notes.txt', 0o604); print('changed')"`)
	},
	"A file given as input cannot be written": func(p tiered) bool {
		p.Write("~/input.txt", "whole\n")
		input, err := os.Open(p.Path("~/input.txt"))
		must(p.t, err)
		defer input.Close()
		cmd := p.belay("run", "--reduced", "--", "sh", "-c", "cat; echo spoiled >/dev/stdin")
		cmd.Stdin = input
		p.Spawn(cmd).Wait().Says("whole")
		return p.Read("~/input.txt") == "whole\n"
	},
	"Commands are judged": func(p tiered) bool {
		const script = `python3 -c "import subprocess, threading; threading.Thread(target=lambda: subprocess.run('uname', shell=True)).start()" 2>&1`
		rule := withPolicy(p.project, "commands: [{name: no-uname, match: uname, decision: deny}]\n")
		return p.shows("Linux", script) && p.shows(`by rule "no-uname"`, script, rule) && !p.shows("Linux", script, rule)
	},
	"A prompt holds the command": func(p tiered) bool {
		rule := withPolicy(p.project, "commands: [{match: touch, decision: ask}]\n")
		s := p.ScreenOf(p.belay("run", "--reduced", rule, "--", "sh", "-c", "touch made; echo finished; read line"), 100, 30)
		s.Match(`\d+ \+ \d+ =`)
		s.See(p.tier + " sandbox")
		held := !p.Exists("made")
		s.Solve()
		p.Until("the command ran", func() bool { return p.Exists("made") })
		s.Enter("")
		s.Wait().Want(0)
		return held
	},
	"TCP goes through the gateway": func(p tiered) bool {
		port := listenAt(p.t, sandtest.PublicIPv4).serveHTTP(p.t, greeter).Port
		return p.withholds("hello", fmt.Sprintf("curl -s tier.test:%d", port), allowing(p.project, "tier.test")) &&
			p.withholds("hello", fmt.Sprintf("curl -s %s:%d", sandtest.PublicIPv4, port), allowing(p.project, sandtest.PublicIPv4)) &&
			!p.shows("sent", fmt.Sprintf(`python3 -c "import socket as s; s.socket().sendto(b'x', s.MSG_FASTOPEN, ('%s', %d)); print('sent')"`, sandtest.PublicIPv4, port))
	},
	"UDP does not leave": func(p tiered) bool {
		conn, err := net.ListenPacket("udp", sandtest.PublicIPv4+":0")
		must(p.t, err)
		defer conn.Close()
		_, port, _ := net.SplitHostPort(conn.LocalAddr().String())
		script := fmt.Sprintf(`python3 -c "import socket as s; s.socket(type=s.SOCK_DGRAM).sendto(b'%%s', ('%s', %s))"`, sandtest.PublicIPv4, port)
		p.shows("", fmt.Sprintf(script, "i"))
		p.Sh(fmt.Sprintf(script, "o"))
		first := []byte{0}
		_, _, err = conn.ReadFrom(first)
		return err == nil && first[0] == 'o'
	},
	"The host's localhost is closed": func(p tiered) bool {
		port := listenAt(p.t, "127.0.0.1").serveHTTP(p.t, greeter).Port
		// Listening on the same port at another address must not make it the run's own.
		script := fmt.Sprintf(`python3 -c "import socket, subprocess; own = socket.create_server(('127.0.0.2', %[1]d)); subprocess.run(['curl', '-sm20', '127.0.0.1:%[1]d'])"`, port)
		return !p.shows("hello", script) && p.withholds("hello", fmt.Sprintf("curl -s localhost:%d", port), allowing(p.project, fmt.Sprint("localhost:", port)))
	},
	"The host's sockets are closed": func(p tiered) bool {
		abstract := "@" + p.Path("abstract")
		listener, err := net.Listen("unix", abstract)
		must(p.t, err)
		defer listener.Close()
		p.Spawn(p.Command("probe", "serve", p.Path("host.sock")))
		p.Until("the socket listens", func() bool { return p.Exists("host.sock.ready") })
		return p.shows("ECONNREFUSED", "probe connect "+abstract) &&
			p.withholds("greetings", "probe connect host.sock", withPolicy(p.project, "sockets: [{paths: host.sock, decision: allow}]\n"))
	},
	"Servers inside are reached inside": func(p tiered) bool {
		p.Write("serve.py", `import socket
for family, address in [(socket.AF_INET, ("", 0)), (socket.AF_UNIX, "own.sock"), (socket.AF_UNIX, "\0own" + __file__)]:
    server, client = socket.socket(family), socket.socket(family)
    server.bind(address); server.listen()
    client.connect(server.getsockname()); client.send(b"+")
    print(server.accept()[0].recv(1).decode(), end="")
`)
		return p.shows("+++", "python3 $PWD/serve.py")
	},
	"Servers inside are hidden from the host": func(p tiered) bool {
		run := p.start(`python3 -uc "import socket; s = socket.create_server(('', 0)); print('port', s.getsockname()[1], 'LISTENS'); input()"`)
		run.See(" LISTENS")
		port := strings.Fields(run.Output())[2]
		if conn, err := net.Dial("tcp", sandtest.PublicIPv4+":"+port); err == nil {
			p.t.Errorf("it listens beyond loopback: %v", conn.Close())
		}
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err != nil || conn.Close() != nil
	},
	"Signals stay inside": func(p tiered) bool {
		outside := p.Spawn(p.Command("cat"))
		inside := p.shows("status 143", fmt.Sprintf(`kill -TERM %[1]d; kill -32 %[1]d; kill -KILL $PPID
			python3 -c "import os, signal; signal.pidfd_send_signal(os.pidfd_open(%[1]d), 15)"
			sleep 100 & kill $!; wait $!; echo status $?`, outside.PID()), "--profile=observe")
		return inside && outside.Wait().Status == 0
	},
	"Other processes are hidden": func(p tiered) bool {
		p.Spawn(p.Command("sleep", "86003"))
		return !p.shows("86003", "cat /proc/[0-9]*/cmdline")
	},
	"Nothing outlives a killed belay": func(p tiered) bool {
		marker := fmt.Sprintf("86004.%d%d", len(p.tier), len(machines[p.tier]))
		p.Write("daemon.sh", "#!/bin/sh\ntrap '' TERM HUP\nexec sleep "+marker+"\n")
		run := p.start("(setsid ./daemon.sh &); read line")
		p.Until("the daemon runs", func() bool { return runningWith(marker+"\x00") == 1 })
		run.Signal(syscall.SIGKILL)
		return eventually(func() bool { return runningWith(marker+"\x00") == 0 })
	},
}

func TestEachTierHoldsWhatTheManualSays(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../docs/platforms.md")
	must(t, err)
	_, table, _ := strings.Cut(string(manual), "| What holds |")
	table, _, _ = strings.Cut(table, "\n\n")
	rows := strings.Split(table, "\n")
	cells := func(row string) []string { return strings.Split(strings.Trim(row, "| "), " | ") }
	tiers := cells(rows[0])
	if len(tiers) != len(machines) || len(rows)-2 != len(conformance) {
		t.Fatalf("the table has %d tiers and %d lines; the suite has %d and %d", len(tiers), len(rows)-2, len(machines), len(conformance))
	}
	for _, row := range rows[2:] {
		line := cells(row)
		for i, tier := range tiers {
			t.Run(tier+"/"+line[0], func(t *testing.T) {
				t.Parallel()
				if holds := conformance[line[0]](onTier(t, tier)); holds != (line[i+1] == "yes") {
					t.Errorf("holds: %v, and the manual says %s", holds, line[i+1])
				}
			})
		}
	}
}

func TestAReducedTierTakesTheUsersLeave(t *testing.T) {
	t.Parallel()
	p := onTier(t, "no-userns")
	run := func(flags ...string) *exec.Cmd {
		return p.belay(slices.Concat([]string{"run"}, flags, []string{"--", "echo", "it", "ran"})...)
	}
	p.Spawn(run()).Wait().Want(125).Says("cannot use a user namespace", "hint: ", "--reduced").Omits("it ran")
	p.Spawn(run("--reduced")).Wait().Want(0).Says("it ran", "reduced tier no-userns", `"secrets"`, "not held in the workspace")
	for _, key := range []string{"q", "r", "a"} {
		s := p.ScreenOf(run(), 200, 50)
		s.See("fix: ", `"secrets"`, "[r] run reduced")
		s.Type(key)
		if key == "q" {
			s.Wait().Want(125)
		} else {
			s.Wait().Want(0).Says("it ran")
		}
	}
	p.Spawn(run()).Wait().Want(0)
	p.tier = "no-userns+ptrace"
	p.Spawn(run()).Wait().Want(125)
	p.Write("~/.config/belay/config.yaml", "sandbox: {reduced: true}\n")
	p.Spawn(run()).Wait().Want(0)
}

func TestWithoutFUSETheAgentCannotWidenItsOwnRun(t *testing.T) {
	t.Parallel()
	p := onTier(t, "no-userns")
	p.Write("rules.yaml", "version: 1\nextends: default\ncommands: [{match: uname, decision: deny}]\n")
	run := p.start("printf 'version: 1\\nextends: default\\n' >rules.yaml; read line; uname", "--policy=rules.yaml")
	run.See("takes a restart")
	run.Wait().Says("denied `uname`")
}

func TestWithoutFUSEARollbackWorksDuringTheRun(t *testing.T) {
	t.Parallel()
	p := onTier(t, "no-fuse")
	p.Write("a.txt", "before\n")
	run := p.start("echo after >a.txt; echo WAITS; read line; cat a.txt")
	run.See("WAITS")
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
	run.Wait().Says("WAITS\nbefore\n")
}

func TestFUSEThatTurnsUpLate(t *testing.T) {
	t.Parallel()
	p := onTier(t, "no-fuse")
	config := func(enable string) {
		p.Write("~/.config/belay/config.yaml", fmt.Sprintf("sandbox: {late_fuse: {marker: %s, enable: %s, wait: 30s}}\n", p.Path("~/restored"), enable))
	}
	config("[umount, /dev/fuse]")
	run := p.Spawn(p.belay("run", "--", "stat", "-fc%T", "."))
	p.Write("~/restored", "")
	run.Wait().Want(0).Says("fuse", "FUSE turned up")
	config(`["true"]`)
	p.Spawn(p.belay("run", "--", "true")).Wait().Want(125)
	eventOf(t, p.project, event.KindRun, "FUSE did not turn up")
}

func TestDoctorFindsTheTier(t *testing.T) {
	t.Parallel()
	for tier, lacking := range map[string][]string{
		"full": nil, "ptrace": {"seccomp-listener"}, "no-landlock": {"landlock"}, "no-fuse": {"fuse"}, "no-userns": {"userns", "fuse"},
	} {
		p := onTier(t, tier)
		var report struct {
			Tier   string
			Checks []struct{ Code, Status, Fix string }
			Gaps   []string `json:"not_enforced"`
		}
		must(t, json.Unmarshal([]byte(p.Spawn(p.belay("doctor", "--json")).Wait().Want(0).Stdout), &report))
		var codes, missing []string
		for _, check := range report.Checks {
			if codes = append(codes, check.Code); check.Status == "missing" {
				missing = append(missing, check.Code)
			}
		}
		if report.Tier != tier || !slices.Equal(missing, lacking) || (len(report.Gaps) == 0) != (tier == "full") ||
			strings.Join(codes, " ") != "userns fuse landlock seccomp-listener cgroups keyring inotify terminal" {
			t.Errorf("%s: %+v", tier, report)
		}
	}
	p := newProject(t)
	for _, lacks := range []string{"userns,landlock", "listener,ptrace"} {
		p.Spawn(p.Command("probe", "without", lacks, "belay", "doctor")).Wait().Want(1).Says("tier: none", "fix: ")
		p.Spawn(p.Command("probe", "without", lacks, "belay", "run", "--reduced", "--", "true")).Wait().Want(125)
	}
	p.Belay("doctor", "--apparmor").Want(0).Says("userns,", strings.TrimSpace(p.Sh("realpath $(command -v belay)")))
}
