package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
)

// bothWays runs a client against an allowed and an unknown name of the same
// server, with $H for the name, and checks the verdicts and whose they are.
func bothWays(t *testing.T, p *project, port int, process, script, want string) {
	t.Helper()
	flag := allowing(p, fmt.Sprint("yes.test:", port))
	p.Run("H=yes.test; "+script, flag).Want(0).Says(want)
	holds(t, verdicts(p, policy.KindNetwork), fmt.Sprintf("%s allow connect yes.test:%d open", process, port))

	if r := p.Run("H=no.test; "+script, flag); r.Status == 0 || strings.Contains(r.Stdout, want) {
		t.Errorf("the unknown name was reached: %v", r)
	}
	holds(t, verdicts(p, policy.KindNetwork), fmt.Sprintf("%s deny connect no.test:%d unknown-host", process, port))
}

func TestEveryHTTPSClientGetsTheSameVerdict(t *testing.T) {
	t.Parallel()
	for program, script := range map[string]string{
		"curl":     "curl -fsS --cacert ca.crt $URL",
		"node":     `NODE_EXTRA_CA_CERTS=ca.crt node -e "fetch('$URL').then(r => r.text()).then(console.log)"`,
		"python3":  `SSL_CERT_FILE=ca.crt python3 -c "import urllib.request as u; print(u.urlopen('$URL').read())"`,
		"netprobe": "SSL_CERT_FILE=ca.crt netprobe get $URL",
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			p := onlineProject(t, program)
			server := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter, certify(p, "yes.test", "no.test"))
			bothWays(t, p, server.Port, program, fmt.Sprintf("URL=https://$H:%d/; %s", server.Port, script), "hello from")
			if n := server.accepted.Load(); n != 1 {
				t.Errorf("the server had %d connections", n)
			}
		})
	}
}

const remoteRepository = "git init -q ~/remote && git -C ~/remote commit -q --allow-empty -m 'from afar'"

func TestGitOverHTTPS(t *testing.T) {
	t.Parallel()
	p := onlineProject(t, "git")
	p.Sh(remoteRepository)
	var backend http.Handler = &cgi.Handler{
		Path: sandtest.NeedProgram(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + p.Home, "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, backend, certify(p, "yes.test", "no.test"))
	script := fmt.Sprintf("GIT_SSL_CAINFO=$PWD/ca.crt git clone -q https://$H:%d/remote /tmp/r && git -C /tmp/r log", server.Port)
	bothWays(t, p, server.Port, "git-remote-https", script, "from afar")
}

// serveSSH serves ~/remote to the owner of a public key. Its host key is ~/host.
func serveSSH(t *testing.T, p *project, key string) *remote {
	t.Helper()
	sshd := sandtest.NeedProgram(t, "/usr/sbin/sshd")
	p.Sh(remoteRepository + "; ssh-keygen -qt ed25519 -N '' -f ~/host")
	return listenAt(t, sandtest.PublicIPv4).serveTCP(func(conn *net.TCPConn) {
		socket, _ := conn.File()
		defer socket.Close()
		cmd := exec.Command(sshd, "-i", "-f", "/dev/null", "-h", p.Path("~/host"), "-oStrictModes=no", "-oAuthorizedKeysFile="+p.Path(key))
		cmd.Stdin, cmd.Stdout = socket, socket
		_ = cmd.Run()
	})
}

func TestGitOverSSH(t *testing.T) {
	t.Parallel()
	p := onlineProject(t, "git", "ssh", "ssh-keygen")
	p.Sh("ssh-keygen -qt ed25519 -N '' -f login")
	server := serveSSH(t, p, "login.pub")
	script := fmt.Sprintf("GIT_SSH_COMMAND='ssh -F none -i %s -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null' "+
		"git clone -q ssh://$H:%d%s /tmp/r && git -C /tmp/r log", p.Path("login"), server.Port, p.Path("~/remote"))
	bothWays(t, p, server.Port, "ssh", script, "from afar")
}

func TestAPushGoesThroughTheSSHAgentAfterOnePrompt(t *testing.T) {
	t.Parallel()
	p := onlineProject(t, "git", "ssh", "ssh-agent", "ssh-keygen")
	startSSHAgent(p)
	server := serveSSH(t, p, "~/.ssh/id_ed25519.pub")
	p.Write("~/.ssh/known_hosts", fmt.Sprintf("[yes.test]:%d %s", server.Port, p.Read("~/host.pub")))
	// ssh finds home in /etc/passwd, which does not know the scratch one.
	p.Write("~/.ssh/config", fmt.Sprintf("UserKnownHostsFile %s\nIdentityFile %s\nBatchMode yes\n", p.Path("~/.ssh/known_hosts"), p.Path("~/.ssh/id_ed25519")))
	p.Env = append(p.Env, "GIT_SSH_COMMAND=ssh -F "+p.Path("~/.ssh/config"))
	p.Commit()
	p.Sh(fmt.Sprintf("git remote add origin ssh://yes.test:%d%s", server.Port, p.Path("~/remote")))
	flag := allowing(p, fmt.Sprint("yes.test:", server.Port))
	const push = "git push -q origin HEAD:refs/heads/pushed"

	p.Run(push, flag).Want(128).Says(`rule "ssh-agent"`, "Permission denied (publickey")
	p.Sh("! git -C ~/remote rev-parse -q --verify pushed")

	s := p.Screen("run", flag, "--", "sh", "-c", push+" && ! cat ~/.ssh/id_ed25519")
	s.See("agent.sock", "Allow? y/n")
	s.Enter("y")
	s.Wait().Want(0).Omits("PRIVATE KEY")
	if ours, theirs := p.Sh("git rev-parse HEAD"), p.Sh("git -C ~/remote rev-parse pushed"); ours != theirs {
		t.Errorf("the server has %s, not %s", theirs, ours)
	}
	for _, e := range p.Events() {
		if e.Decision == policy.Deny && !e.Quiet && e.Process != "cat" {
			t.Errorf("%s", e.Sentence())
		}
	}
}

func TestPsql(t *testing.T) {
	t.Parallel()
	p := onlineProject(t)
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		sandtest.Skip(t, "PostgreSQL's server is not installed")
	}
	bin := filepath.Dir(found[0])
	p.Sh(bin + "/initdb --no-sync -A trust -U me ~/db >/dev/null && echo 'host all all all trust' > ~/db/pg_hba.conf")
	server := p.Spawn(p.Command(bin+"/postgres", "-D", p.Path("~/db"), "-h", sandtest.PublicIPv4, "-p", "5432", "-k", p.Home, "-F"))
	server.See("ready to accept connections")
	bothWays(t, p, 5432, "psql", bin+`/psql -X -h $H -U me postgres -Atc "select 'sum ' || 6 * 7"`, "sum 42")
	server.Signal(os.Interrupt)
	server.Wait()
}

func TestInstallsFromTheUsersRegistryNeedNoPrompt(t *testing.T) {
	t.Parallel()
	p := onlineProject(t, "npm", "tar")
	p.Write("~/package/package.json", `{"name":"tiny","version":"1.0.0"}`)
	p.Sh("tar -C ~ -czf ~/tiny.tgz package")
	server := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/tiny" {
			http.ServeFile(w, r, p.Path("~/tiny.tgz"))
			return
		}
		fmt.Fprintf(w, `{"name":"tiny","versions":{"1.0.0":{"name":"tiny","version":"1.0.0","dist":{"tarball":"http://%s/tiny.tgz"}}}}`, r.Host)
	}))
	const install = "npm install --no-audit --no-update-notifier --fetch-retries=0 tiny@1.0.0"
	p.Write("~/.npmrc", fmt.Sprintf("registry=http://mirror.test:%d/\n", server.Port))
	p.Write("package.json", "{}")

	p.Write(".npmrc", fmt.Sprintf("registry=http://planted.test:%d/\n", server.Port))
	p.Run(install).Want(1).Says("planted.test", `rule "unknown-host"`)

	p.Sh("rm .npmrc")
	p.Run(install).Want(0)
	holds(t, verdicts(p, policy.KindNetwork), fmt.Sprintf("allow connect mirror.test:%d registries", server.Port))
	if !p.Exists("node_modules/tiny/package.json") {
		t.Error("nothing was installed")
	}
}
