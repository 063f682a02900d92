package gateway

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"

	"belay/internal/descriptors"
	"belay/policy/host"
)

// serveAsProxy answers a client that its own settings send to the user's proxy,
// as ~/.npmrc or git's http.proxy may. It gets the verdict on the host that it
// asks for, and so the proxy is no way round the rules.
func (g *Gateway) serveAsProxy(client *net.TCPConn, pid int) {
	defer g.own(client)()
	defer g.open.Add(-1)
	if int(g.open.Add(1)) > descriptors.Connections() {
		return
	}
	limited := &io.LimitedReader{R: client, N: http.DefaultMaxHeaderBytes}
	// Byte by byte, so that nothing of a tunnel stays in the buffer.
	source := &struct{ io.Reader }{byteReader{limited}}
	request, err := http.ReadRequest(bufio.NewReader(source))
	if err != nil {
		return
	}
	limited.N, source.Reader = math.MaxInt64, limited
	name, errName := host.Normalize(request.URL.Hostname())
	port, errPort := strconv.ParseUint(cmp.Or(request.URL.Port(), "80"), 10, 16)
	if err = errors.Join(errName, errPort); host.IsLocal(name) {
		name = host.Local
	}
	r, tunnel := g.request(pid, name, uint16(port)), request.Method == http.MethodConnect
	r.Bypass = r.Bypass || g.Service(name, r.Port) != nil
	var server *outbound
	if err == nil {
		g.whileWaiting(client, func(ctx context.Context) { server, err = g.dial(ctx, r, !tunnel) })
	}
	if err != nil {
		answerHTTP(client, request.Method, err)
		drain(client)
		return
	}
	defer g.own(server)()
	if tunnel {
		if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
			relay(client, server, func() ([]byte, error) { return g.checkOpening(client, r) })
		}
		return
	}
	// The client's next request may be for another host.
	request.Close = true
	request.Header.Set("Connection", "close")
	request.Header.Del("Proxy-Authorization")
	request.Header.Del("Proxy-Connection")
	go func() {
		if server.forward != nil {
			_ = server.forward.send(request, server)
		} else {
			_ = request.Write(server)
		}
	}()
	pump(client, server)
}
