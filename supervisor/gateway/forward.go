package gateway

import (
	"bufio"
	"io"
	"math"
	"net"
	"net/http"
)

// forwarding is what plain requests need on their way to an HTTP proxy.
type forwarding struct {
	host          string
	authorization string
}

// forwardHTTP relays plain HTTP through a proxy. A proxy goes where each
// request says, so each is addressed anew to the host that was allowed.
func forwardHTTP(client *net.TCPConn, server *outbound) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		pump(client, server)
		_ = client.CloseRead()
	}()
	limited := &io.LimitedReader{R: client}
	for requests := bufio.NewReader(limited); ; {
		limited.N = http.DefaultMaxHeaderBytes
		request, err := http.ReadRequest(requests)
		if err != nil || request.Method == http.MethodConnect || request.URL.Opaque != "" {
			break
		}
		limited.N = math.MaxInt64
		if server.forward.send(request, server) != nil {
			break
		}
	}
	closeWrite(server)
	<-done
}

func (f *forwarding) send(request *http.Request, to io.Writer) error {
	request.URL.Scheme, request.URL.Host, request.Host = "http", f.host, f.host
	request.Header.Del("Proxy-Authorization")
	if f.authorization != "" {
		request.Header.Set("Proxy-Authorization", f.authorization)
	}
	if _, ok := request.Header["User-Agent"]; !ok {
		request.Header.Set("User-Agent", "")
	}
	return request.WriteProxy(to)
}
