package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
)

func TestNoQueryLeavesForANameThatIsNotAllowed(t *testing.T) {
	t.Parallel()
	p := onlineProject(t, "curl")
	port := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter).Port
	flag := withPolicy(p, "network:\n  - {name: no-leaks, hosts: 'leak.*', decision: deny, message: Use the mirror.}\n  - {name: open, hosts: '*.once.test', decision: allow}\n")
	p.Run(fmt.Sprintf(`for h in Rebind.ONCE.test. leak.once.test data.unknown.test gone.once.test; do curl -sw '%%{http_code}\n' $h:%d; done`, port), flag).
		Says("hello from Rebind.ONCE.test.\n200\n", "is closed by rule \"no-leaks\"\nhint: Use the mirror.\n403\n", `by rule "unknown-host"`, "no such host\n502\n")
	for name, want := range map[string]int32{"rebind.once.test": 1, "leak.once.test": 0, "data.unknown.test": 0} {
		if got := queriesFor(name); got != want {
			t.Errorf("%d queries left for %s, want %d", got, name, want)
		}
	}
}

func TestANameCannotLeadToAClosedAddress(t *testing.T) {
	t.Parallel()
	p := onlineProject(t)
	server := listenAt(t, "127.0.0.1").serveHTTP(t, greeter)
	get := fmt.Sprintf("netprobe get http://local.test:%d", server.Port)
	p.Run(get, allowing(p, "*")).Says(`403 belay: local.test:`, `"private-address": 127.0.0.1 is a loopback address`)
	if server.accepted.Load() != 0 {
		t.Fatal("the server was reached")
	}
	p.Run(get, allowing(p, "local.test", "127.0.0.0/8")).Says("200 hello")
	p.Run(get, withPolicy(p, "gateway: {allow_private: true}\nnetwork: [{hosts: local.test, decision: allow}]\n")).Says("200 hello")
	p.Run(get, withPolicy(p, "gateway: {allow_private: true}\nnetwork: []\n")).Says(`403 belay`, `"no-network"`)
}

func TestAddressesInEitherFamily(t *testing.T) {
	t.Parallel()
	p := onlineProject(t, "python3")
	v4, v6 := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter).Port, listenAt(t, sandtest.PublicIPv6).serveHTTP(t, greeter).Port
	p.Write("get.py", fmt.Sprintf(`import socket as k
for name, family, to in [("odd", k.AF_INET, ("0xcb.0.28935", %[1]d)), ("mapped", k.AF_INET6, ("::ffff:203.0.113.7", %[1]d)), ("v6", k.AF_INET6, ("2001:db8::7", %[2]d)),
        ("v6 name", k.AF_INET, ("v6.test", %[2]d)), ("mapped name", k.AF_INET6, ("::ffff:" + k.gethostbyname("v6.test"), %[2]d)), ("ssh", k.AF_INET, ("203.0.113.7", 22))]:
    s = k.socket(family)
    try:
        s.connect(to); s.send(b"GET / HTTP/1.0\r\n\r\n"); print(name, s.recv(99).split()[1].decode())
    except OSError as e: print(name, type(e).__name__)
`, v4, v6))
	p.Run("python3 get.py", allowing(p, "203.0.113.0/24", "2001:db8::/32", "v6.test")).
		Says("odd 200\nmapped 200\nv6 200\nv6 name 200\nmapped name 200\nssh ConnectionRefusedError\n")
	p.Run("python3 get.py").Says("odd 403\nmapped 403\nv6 403\nv6 name 403\nmapped name 403\nssh PermissionError\n")
}

func TestEachSideCanFinishSendingFirst(t *testing.T) {
	t.Parallel()
	p := onlineProject(t)
	counter := listenAt(t, sandtest.PublicIPv4).serveTCP(func(conn *net.TCPConn) {
		fmt.Fprintln(conn, "speak")
		n, _ := io.Copy(io.Discard, conn)
		fmt.Fprintln(conn, "heard", n)
	})
	p.Run(fmt.Sprintf("head -c 3000000 /dev/zero | netprobe talk a.test:%[1]d; netprobe talk a.test:%[1]d </dev/null", counter.Port), allowing(p, "a.test")).
		Want(0).Says("speak\nheard 3000000\n", "speak\nheard 0\n")
}

func TestAnotherTLSServerNameIsRefused(t *testing.T) {
	t.Parallel()
	p := onlineProject(t, "curl")
	port := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter, certify(p, "front.test", "back.test")).Port
	through := func(name, via string) string {
		return fmt.Sprintf("curl -sS --cacert ca.crt --connect-to ::%s:%d https://%s/", via, port, name)
	}
	flag := allowing(p, "front.test", sandtest.PublicIPv4)
	for _, via := range []string{"front.test", sandtest.PublicIPv4} {
		p.Run(through("front.test", via), flag).Want(0).Says("hello from front.test")
		p.Run(through("back.test", via), flag).Want(35).Says(`"tls-server-name": the TLS server name is back.test`).Omits("hello")
	}
}

func TestUDPIsClosedAndSeen(t *testing.T) {
	t.Parallel()
	p := onlineProject(t, "python3")
	outside, err := net.ListenPacket("udp", sandtest.PublicIPv4+":0")
	must(t, err)
	defer outside.Close()
	port := portOf(outside.LocalAddr())
	p.Write("udp.py", fmt.Sprintf(`import socket as k, sys
new = lambda: k.socket(k.AF_INET, k.SOCK_DGRAM)
k.getaddrinfo("sorted.test", 443); new().connect(("unsent.test", %[1]d))
for send in [lambda: new().sendto(b"x", ("to.test", %[1]d)), lambda: new().sendmsg([b"x"], [], 0, ("msg.test", %[1]d))] * 50:
    try: send(); print("sent")
    except PermissionError: pass
s = new(); s.connect(("connected.test", %[1]d)); s.send(b"x")
s = new(); s.bind(("127.0.0.1", 0)); new().sendto(b"inside works", s.getsockname()); print(s.recv(99), flush=True)
sys.stdin.readline()
`, port))
	run := p.Start("run", allowing(p, "*"), "--", "python3", "udp.py")
	run.See("connected.test")
	run.Send("\n")
	run.Wait().Want(0).Says("inside works").Omits("sent\n")
	want := fmt.Sprintf("python3 deny send to.test:%[1]d udp\npython3 deny send msg.test:%[1]d udp\npython3 deny send connected.test:%[1]d udp\n", port)
	if got := verdicts(p, policy.KindNetwork); got != want {
		t.Errorf("events:\n%s", got)
	}
	_, err = outside.WriteTo([]byte("first"), outside.LocalAddr())
	must(t, err)
	if n, _, _ := outside.ReadFrom(make([]byte, 9)); n != len("first") {
		t.Error("a datagram left the sandbox")
	}
}

func TestLocalhostWorksBothWays(t *testing.T) {
	t.Parallel()
	p := onlineProject(t)
	opened, shut := listenAt(t, "127.0.0.1").serveHTTP(t, greeter), listenAt(t, "127.0.0.1").serveHTTP(t, greeter)
	flag := allowing(p, fmt.Sprint("localhost:", opened.Port))
	p.Run(fmt.Sprintf("netprobe get http://localhost:%[1]d http://[::1]:%[1]d", opened.Port), flag).Want(0).Says("hello from localhost")
	p.Run(fmt.Sprintf("netprobe get http://127.0.0.1:9; netprobe get http://127.0.0.1:%d", shut.Port), flag).Want(1).Says("connection refused")
	if got, want := verdicts(p, policy.KindNetwork), fmt.Sprintf("netprobe deny connect localhost:%d host-port\n", shut.Port); got != want {
		t.Errorf("events:\n%s", got)
	}
	p.Run(fmt.Sprintf("netprobe serve 127.0.0.1:%[1]d | { read up; netprobe get http://localhost:%[1]d; kill 0; }", shut.Port), flag).Says("hello from inside")
	if shut.accepted.Load() != 0 {
		t.Error("the host's other port was reached")
	}
}

func fetchFromHost(port int) string {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(fmt.Sprint("http://localhost:", port))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestAListenRulePublishesADevServer(t *testing.T) {
	t.Parallel()
	p := onlineProject(t)
	run := p.Start("run", withPolicy(p, "network: [{name: dev, listen: 5171, decision: allow}]\n"), "--",
		"sh", "-c", "netprobe serve :5172 | { read up; netprobe serve [::1]:5171; }")
	run.See("listening")
	holds(t, fetchFromHost(5171), "hello from inside")
	holds(t, fetchFromHost(5172), "connection refused")
	holds(t, verdicts(p, policy.KindNetwork), "netprobe audit listen localhost:5172 inside-only", "netprobe allow listen localhost:5171 dev", "publish localhost:5171")
	run.Signal(syscall.SIGTERM)
	run.Wait()
	holds(t, fetchFromHost(5171), "connection refused")
}

func TestRateLimits(t *testing.T) {
	t.Parallel()
	p := onlineProject(t, "curl")
	port := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter).Port
	flag := withPolicy(p, `network: [{hosts: "*.rate.test", decision: allow}]
gateway:
  rate_limits:
    - {name: each, hosts: "*", per_minute: 1, burst: 2}
    - {name: overall, per_minute: 1, burst: 3}
`)
	r := p.Run(fmt.Sprintf(`for h in a a a b c; do curl -si $h.rate.test:%d | grep -o '^HTTP.1.1 ...\|rule "[a-z]*"\|Retry-After'; done`, port), flag)
	if got, want := strings.Join(strings.Fields(strings.ReplaceAll(r.Stdout, "HTTP/1.1", "")), " "), `200 200 429 Retry-After rule "each" 200 429 Retry-After rule "overall"`; got != want {
		t.Errorf("got %s", got)
	}
}

// corporateProxy is an HTTP proxy that wants a password, and reaches one server whatever it is asked for.
func corporateProxy(t *testing.T, tunnelTo int) (address string, asked func() string) {
	var mu sync.Mutex
	var lines strings.Builder
	server := listenAt(t, "127.0.0.1").serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		fmt.Fprintln(&lines, r.Method, r.RequestURI)
		mu.Unlock()
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic bWU6aHVzaA==":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			fmt.Fprintln(w, "forwarded to", r.URL.Host)
		default:
			client, _, _ := http.NewResponseController(w).Hijack()
			defer client.Close()
			if far, err := net.Dial("tcp", fmt.Sprint(sandtest.PublicIPv4, ":", tunnelTo)); err == nil {
				defer far.Close()
				fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
				go func() { _, _ = io.Copy(client, far) }()
				_, _ = io.Copy(far, client)
			}
		}
	}))
	return server.Addr().String(), func() string {
		mu.Lock()
		defer mu.Unlock()
		return lines.String()
	}
}

func TestChainsThroughTheUsersProxy(t *testing.T) {
	t.Parallel()
	p := onlineProject(t, "curl")
	port := listenAt(t, sandtest.PublicIPv4).serveHTTP(t, greeter, certify(p, "*.far.test")).Port
	proxy, asked := corporateProxy(t, port)
	p.Env = append(p.Env, "HTTPS_PROXY=http://me:hush@"+proxy, "http_proxy=me:hush@"+proxy, "NO_PROXY=direct.far.test")
	p.Run(fmt.Sprintf(`env; c() { curl -sS --cacert ca.crt "$@"; }
		c https://gone.far.test; c https://direct.far.test:%d; c https://local.far.test; c https://other.test
		c http://plain.far.test/a -H 'Host: other.test' http://plain.far.test/b
		c -x %[2]s https://own.far.test; c -x %[2]s http://own.far.test/c; c -x %[2]s http://other.test`, port, proxy), allowing(p, "*.far.test")).
		Says("hello from gone.far.test", "hello from direct.far.test", "forwarded to plain.far.test", "hello from own.far.test", "forwarded to own.far.test",
			`other.test:80 is closed by rule "unknown-host"`).Omits("hush", "_PROXY=")
	want := "CONNECT gone.far.test:443\nGET http://plain.far.test/a\nGET http://plain.far.test/b\nCONNECT own.far.test:443\nGET http://own.far.test/c\n"
	if asked() != want {
		t.Errorf("the proxy was asked:\n%s", asked())
	}
	p.Env = append(p.Env, "HTTPS_PROXY=http://"+proxy)
	p.Run("curl -sS https://a.far.test", allowing(p, "*.far.test")).Says("did not open a.far.test:443: status 407")
}
