package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"belay/policy"
	"belay/policy/host"
)

const (
	// proxiedLookup bounds the look-up of a name that goes to an upstream proxy,
	// since networks that have one often leave outside queries unanswered.
	proxiedLookup = 2 * time.Second
	maxProxyReply = 16 << 10
)

// IsProxyVariable reports whether a variable sends clients to a proxy. The
// gateway does that for them, so such variables stay outside.
func IsProxyVariable(name string) bool {
	switch strings.ToLower(name) {
	case "http_proxy", "https_proxy", "all_proxy", "no_proxy":
		return true
	}
	return false
}

// upstream is the user's own proxy.
type upstream struct {
	config httpproxy.Config
	once   sync.Once
	choose func(*url.URL) (*url.URL, error)
	// silentUntil is when to try the host's resolver again, in Unix seconds.
	silentUntil atomic.Int64
}

func proxyConfig(environ []string) httpproxy.Config {
	values := map[string]string{}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); IsProxyVariable(name) {
			values[name] = value
		}
	}
	get := func(name string) string { return cmp.Or(values[name], values[strings.ToUpper(name)]) }
	return httpproxy.Config{
		HTTPProxy:  cmp.Or(get("http_proxy"), get("all_proxy")),
		HTTPSProxy: cmp.Or(get("https_proxy"), get("all_proxy")),
		NoProxy:    get("no_proxy"),
	}
}

func parseProxy(setting string) *url.URL {
	if !strings.Contains(setting, "://") {
		setting = "http://" + setting
	}
	if parsed, err := url.Parse(setting); err == nil && parsed.Hostname() != "" {
		return parsed
	}
	return nil
}

// isAt reports whether that is where the user's HTTP proxy listens.
func (u *upstream) isAt(name string, port uint16) bool {
	for _, setting := range []string{u.config.HTTPProxy, u.config.HTTPSProxy} {
		if via := parseProxy(setting); via != nil && via.Scheme == "http" && cmp.Or(via.Port(), "80") == strconv.Itoa(int(port)) {
			if at, _ := host.Normalize(via.Hostname()); at == name || name == host.Local && host.IsLocal(at) {
				return true
			}
		}
	}
	return false
}

// proxyFor returns nil for a host that is dialled directly.
func (u *upstream) proxyFor(name string, port uint16) (*url.URL, error) {
	scheme, setting := "https", u.config.HTTPSProxy
	if port == 80 || port != 443 && setting == "" {
		scheme, setting = "http", u.config.HTTPProxy
	}
	if setting == "" {
		return nil, nil
	}
	// httpproxy would pass over a setting that it cannot read, and go direct.
	if parseProxy(setting) == nil {
		return nil, fmt.Errorf("the %s proxy in your environment is not a URL\nhint: write it as http://host:port", scheme)
	}
	u.once.Do(func() { u.choose = u.config.ProxyFunc() })
	return u.choose(&url.URL{Scheme: scheme, Host: net.JoinHostPort(name, strconv.Itoa(int(port)))})
}

func (u *upstream) resolve(ctx context.Context, name string, lookup func(context.Context, string) ([]netip.Addr, error)) []netip.Addr {
	if time.Now().Unix() < u.silentUntil.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, proxiedLookup)
	defer cancel()
	addrs, _ := lookup(ctx, name)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		u.silentUntil.Store(time.Now().Add(time.Minute).Unix())
	}
	return addrs
}

func dialThrough(ctx context.Context, via *url.URL, r policy.Request, mayForward bool) (*outbound, error) {
	defaultPort, known := map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[via.Scheme]
	if !known {
		return nil, fmt.Errorf("your proxy's scheme is %q\nhint: belay chains through http, https and socks5 proxies", via.Scheme)
	}
	address := net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), defaultPort))
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("reach your proxy: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = tcp.Close() })
	defer stop()
	conn := &outbound{Conn: tcp}
	if via.Scheme == "https" {
		conn.Conn = tls.Client(tcp, &tls.Config{ServerName: via.Hostname(), MinVersion: tls.VersionTLS12})
	}
	switch {
	case strings.HasPrefix(via.Scheme, "socks"):
		err = openSOCKS(tcp, via, r.Target())
	case mayForward && r.Port == 80:
		// Most proxies refuse a tunnel to port 80.
		conn.forward = &forwarding{host: strings.TrimSuffix(r.Target(), ":80"), authorization: proxyAuthorization(via)}
	default:
		err = openTunnel(conn.Conn, via, r.Target())
	}
	if err != nil {
		_ = tcp.Close()
		return nil, fmt.Errorf("your proxy %s did not open %s: %w\nhint: to reach a host directly, list it in NO_PROXY", address, r.Target(), err)
	}
	return conn, nil
}

// dialled hands out a connection that already stands.
type dialled struct{ net.Conn }

func (d dialled) Dial(string, string) (net.Conn, error) { return d.Conn, nil }

func openSOCKS(conn net.Conn, via *url.URL, target string) error {
	dialer, err := proxy.FromURL(via, dialled{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", target)
	}
	return err
}

func openTunnel(conn net.Conn, via *url.URL, target string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{"User-Agent": {"belay"}}}
	if authorization := proxyAuthorization(via); authorization != "" {
		request.Header.Set("Proxy-Authorization", authorization)
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	reply, err := http.ReadResponse(bufio.NewReader(byteReader{io.LimitReader(conn, maxProxyReply)}), request) //nolint:bodyclose // The body is the tunnel.
	if err == nil && reply.StatusCode/100 != 2 {
		err = fmt.Errorf("status %d", reply.StatusCode)
	}
	return err
}

// byteReader keeps a buffered reader from taking what follows the proxy's reply.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }

func proxyAuthorization(via *url.URL) string {
	if via.User == nil {
		return ""
	}
	password, _ := via.User.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password))
}
