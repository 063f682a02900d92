package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
)

const (
	auditDir     = "~/.local/state/belay/audit"
	madeUpLogKey = "0f3c9a7be1d24856a0c7e95b31f8d2647ac05e19b8d3f672"
)

func (p *project) LogPath() string {
	p.t.Helper()
	return strings.TrimSpace(p.Belay("log", "--path").Want(0).Stdout)
}

func TestAuditVerifyNamesTheRecord(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Belay("audit", "verify").Want(1).Says("no audit log")
	p.Write("~/.ssh/id_rsa", "made up\n")
	p.Run("cat ~/.ssh/id_rsa; ls").Want(0)
	path := p.LogPath()
	intact := p.Read(path)
	for script, want := range map[string]string{
		"2s/sh/ls/": ":2: record 2 was edited", "2d": ":2: record 2 was removed", "2{h;d};3G": ":2: record 2 was moved", "$d": "cut off the end",
	} {
		p.Belay("audit", "verify").Want(0).Says("intact", "1 run")
		p.Sh("sed -i '" + script + "' " + path)
		p.Belay("audit", "verify").Want(1).Says(path, want)
		p.Write(path, intact)
	}
	p.Write(path, intact+`{"v":1,"se`)
	p.Belay("audit", "verify").Want(0).Says("torn", "intact")
	p.Sh("cp -r " + auditDir + " ~/copy; rm " + path)
	p.Run("true").Want(0)
	p.Belay("audit", "verify", "--json").Want(1).Says(path, `"code":"removed"`)
	p.Belay("audit", "verify", "--dir", p.Path("~/copy")).Want(0)
	p.Belay("audit", "verfy").Want(1)
}

func TestAuditOfRunsAtOnceAndKilled(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	var runs []*process
	for range 3 {
		runs = append(runs, p.Start("run", "--", "sh", "-c", "echo ready; read line; ls"))
	}
	for _, run := range runs {
		run.See("ready")
	}
	p.Belay("runs").Want(0).Says("running")
	p.Belay("audit", "verify").Want(0).Says("3 runs")
	runs[0].Signal(syscall.SIGKILL)
	runs[0].Wait()
	for _, run := range runs[1:] {
		run.Send("\n")
		run.Wait().Want(0)
	}
	p.Belay("audit", "verify").Want(0).Says("3 runs")
	var listed []struct{ ID, State, Command string }
	must(t, json.Unmarshal([]byte(p.Belay("runs", "--json").Want(0).Stdout), &listed))
	var states []string
	for _, run := range listed {
		states = append(states, run.State)
		p.Belay("log", "--json", run.ID).Want(0).Says(`"run":"` + run.ID)
	}
	if slices.Sort(states); !slices.Equal(states, []string{"exited", "exited", "unfinished"}) {
		t.Errorf("%+v", listed)
	}
	p.Belay("log", "2").Want(1).Says("3 runs go by")
}

func TestAuditHasWhatIsDoneOutsideARun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("notes", "mine\n")
	p.Run("echo more >> notes").Want(0)
	before := p.Events()[0].Policy

	index := p.Path(auditDir + "/index.jsonl")
	must(t, os.Chmod(index, 0o400))
	p.Belay("checkpoint", "rollback", "last", "--yes").Want(1).Says("nothing was changed", "audit log")
	p.Run("true").Want(125).Says("the audit log cannot be written", "hint")
	holds(t, p.Read("notes"), "more")
	must(t, os.Chmod(index, 0o600))

	p.Belay("checkpoint", "rollback", "last", "--yes").Want(0)
	p.Write(".belay.yaml", "version: 1\nextends: default\n")
	p.Belay("policy", "trust", "--yes").Want(0)
	p.Belay("log").Want(0).Says("roll back to 1; 1 path [", "trusted ")
	p.Run("true").Want(0)
	if after := p.Events()[0].Policy; before == "" || after == before {
		t.Errorf("the policy's digest was %q, and is %q", before, after)
	}
	p.Belay("log").Omits("roll back")
	p.Belay("policy", "trust", "--revoke").Want(0)
	p.Belay("log", "--all", "--op", "rollback,distrust").Want(0).Says("roll back", "forgot").Omits("trusted .", "echo")
	p.Belay("audit", "verify").Want(0)
	p.Sh("sed -i /rollback/d " + index)
	p.Belay("audit", "verify").Want(1).Says(index, "record 3 was removed")
}

func TestGuardedActionsStopWithTheLog(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	disk := sandtest.Tmpfs(t, 64<<10)
	p.Sh("mkdir -p ~/.local/state/belay; ln -s " + disk + " " + auditDir)
	// The long argument makes a record that fits in no page that the log has already.
	run := p.Start("run", "--", "sh", "-c", `echo ready; while read name; do touch $name $(printf './%.0s' $(seq 2000))$name; echo "$name $?"; done`)
	run.See("ready")
	run.Send("first\n")
	run.See("first 0")
	p.Sh("cat /dev/zero > " + disk + "/filler || true")
	run.Send("second\n")
	run.See("second 126")
	run.See("guarded actions stop")
	p.Sh("rm " + disk + "/filler")
	run.Send("third\n")
	run.See("third 0")
	if p.Exists("second") {
		t.Error("a command ran with no record")
	}
	p.Belay("log", "--rule", "audit-log").Says("denied `touch second")
	p.Belay("audit", "verify").Want(0)

	must(t, os.Remove(p.LogPath()))
	run.Send("fourth\n")
	run.See("fourth 126")
	run.Signal(syscall.SIGTERM)
	run.Wait().Want(125).Says("the audit log lacks")
}

func TestTheAuditKeyStaysOutside(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{"BELAY_AUDIT_KEY": "", "LOG_SEAL": "audit: {key: {env: LOG_SEAL}}\n"} {
		p := newProject(t)
		p.Write("~/.config/belay/config.yaml", "version: 1\n"+config)
		p.Env = append(p.Env, name+"="+madeUpLogKey, "OTHER_KEY=kept")
		p.Run("env; cat /proc/*/environ", "--env", name, "--env", "*").Says("OTHER_KEY=kept").Omits(name+"=", madeUpLogKey)
		p.Write("~/policy.yaml", "version: 1\nextends: default\nenvironment: {inject: {COPY: '${"+name+"}'}}\n")
		p.Run("env", "--policy", p.Path("~/policy.yaml")).Omits(madeUpLogKey)
		p.Belay("audit", "verify").Want(0)
		if p.Exists("~/.local/state/belay/audit.key") {
			t.Error("a key was made although there was one")
		}
		p.Env = append(p.Env, name+"=another"+madeUpLogKey)
		p.Belay("audit", "verify").Want(1).Says("another key")
		p.Run("true").Want(125).Says("another key", "aside")
	}
}

func TestAuditKeyFromAService(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	vault := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/kv/belay" || r.Header.Get("X-Vault-Token") != "made-up" {
			w.WriteHeader(http.StatusForbidden)
		} else {
			fmt.Fprintf(w, `{"data":{"key":%q}}`, madeUpLogKey)
		}
	}))
	defer vault.Close()
	configure := func(audit string) { p.Write("~/.config/belay/config.yaml", "version: 1\naudit:\n  "+audit+"\n") }
	for audit, want := range map[string]string{
		"key: {env: A, vault: {path: b}}": "more than one source", "key: {vault: {}}": "no secret is named",
		"key: {valt: {}}": "vault", "rotate_size: 64": "at least 4KB",
	} {
		configure(audit)
		p.Run("true").Want(125).Says(want)
	}
	configure("key: {vault: {address: '" + vault.URL + "', mount: kv, path: belay, kv_version: 1}}")
	p.Run("true").Want(125).Says("nothing to log in with")
	p.Env = append(p.Env, "VAULT_TOKEN=made-up")
	p.Run("env").Want(0).Omits("made-up")
	p.Belay("audit", "verify").Want(0).Says("1 run")

	// The format is a promise: this is all that another program needs to check a record.
	path := p.LogPath()
	line, _, _ := strings.Cut(p.Read(path), "\n")
	signed, mac, _ := strings.Cut(line, `,"mac":`)
	sum := hmac.New(sha256.New, []byte(madeUpLogKey))
	fmt.Fprintf(sum, "%s\n%s", strings.TrimSuffix(strings.TrimPrefix(path, p.Path(auditDir)+"/"), ".jsonl"), signed)
	if want := fmt.Sprintf(`"%x"}`, sum.Sum(nil)); mac != want {
		t.Errorf("the line ends in %s, want %s", mac, want)
	}
}

func TestLogFiltersAndFollows(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/.config/belay/config.yaml", "version: 1\naudit: {rotate_size: 4KB}\n")
	p.Write("~/.ssh/id_rsa", "made up\n")
	run := p.Start("run", "--", "sh", "-c", `echo ready; read line; i=0; while [ $((i+=1)) -le 1000 ]; do read line < ~/.ssh/id_rsa; done 2>/dev/null; ls`)
	run.See("ready")
	follower := p.Start("log", "--follow")
	follower.See("echo ready")
	run.Send("\n")
	run.Wait().Want(0)
	follower.Wait().Want(0).Says("denied read", " times]", "allowed `ls`", "status 0")

	var records, times uint64
	for _, e := range p.Events() {
		if e.Kind == policy.KindFile && strings.HasSuffix(e.Target, "id_rsa") {
			records, times = records+1, times+e.Times()
		}
	}
	if times != 1000 || records == times || !p.Exists(p.LogPath()+".000002") {
		t.Errorf("%d records stand for %d denials, or the log has not rotated", records, times)
	}
	p.Belay("audit", "verify").Want(0)
	p.Belay("log", "--decision", "deny", "--kind", "file", "--since", "1h").Says("denied read").Omits("allowed")
	p.Belay("log", "--grep", "STATUS").Says("status 0").Omits("denied")
	p.Belay("log", "--since", "2999-01-01").Want(0).Omits("status")
	p.Belay("log", "--since", "soon").Want(1).Says("hint")
	p.Belay("log", "--decision", "denied").Want(1).Says("hint")
}

func TestReportIsMarkdownWithTheAgentsTextAsCode(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("~/.ssh/id_rsa", "made up\n")
	p.Write("~/policy.yaml", "version: 1\nextends: default\ncommands: [{match: [uname], decision: ask}]\n")
	p.Write("main.go", "one\ntwo\n")
	p.Write("script", "echo 2 >> main.go; uname; touch '`@team <img>\n# x'; cat ~/.ssh/id_rsa ~/.ssh/id_rsa; touch gone; rm gone; exit 3\n")
	s := p.Screen("run", "--policy", p.Path("~/policy.yaml"), "--", "sh", "script")
	s.Solve()
	s.Wait().Want(3)
	p.Run("echo later > other").Want(0)
	var runs []struct{ ID string }
	must(t, json.Unmarshal([]byte(p.Belay("runs", "--json").Stdout), &runs))
	p.Belay("report", runs[0].ID).Want(0).Says(
		"- Command: `sh script`", "exit 3", "2 files changed; 1 approved, 2 denied", "- changed `main.go` +1 -0\n", "- added `` `@team <img>\\n# x ``\n",
		"### Approvals\n\n- `uname`", "with `math`", "- `read ~/.ssh/id_rsa`, by rule `credentials` (2 times)",
	).Omits(p.Home, "`other`", "`gone`")
}
