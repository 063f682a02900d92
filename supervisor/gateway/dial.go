package gateway

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"belay/policy"
)

const (
	dialTimeout = 30 * time.Second
	// dialStagger is how long one address has before the next is tried beside it (RFC 8305).
	dialStagger = 250 * time.Millisecond
)

// outbound is a connection out of the sandbox, which counts its bytes.
type outbound struct {
	net.Conn
	tally  *tally
	closed sync.Once
	// forward is set when the peer is an HTTP proxy that expects plain requests for that host.
	forward *forwarding
}

func (c *outbound) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.tally.received.Add(int64(n))
	return n, err
}

func (c *outbound) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.tally.sent.Add(int64(n))
	return n, err
}

func (c *outbound) Close() error {
	c.closed.Do(func() { c.tally.open.Add(-1) })
	return c.Conn.Close()
}

func reach(ctx context.Context, r policy.Request, addrs []netip.Addr, proxy *url.URL, mayForward bool) (*outbound, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if proxy != nil {
		return dialThrough(ctx, proxy, r, mayForward)
	}
	conn, err := dialAny(ctx, interleave(addrs), r.Port)
	return &outbound{Conn: conn}, err
}

// interleave alternates the families, so that a dead one costs a single stagger.
func interleave(addrs []netip.Addr) []netip.Addr {
	var first, second, all []netip.Addr
	for _, addr := range addrs {
		if addr.Is4() == addrs[0].Is4() {
			first = append(first, addr)
		} else {
			second = append(second, addr)
		}
	}
	for i := range max(len(first), len(second)) {
		all = append(all, first[min(i, len(first)):min(i+1, len(first))]...)
		all = append(all, second[min(i, len(second)):min(i+1, len(second))]...)
	}
	return all
}

// dialAny returns the first connection that stands, or the first address's error.
func dialAny(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	dial := func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(addr, port).String())
	}
	// A race costs two wake-ups of a thread, and these have nothing to race with.
	if len(addrs) == 1 || len(addrs) > 1 && addrs[0].IsLoopback() {
		conn, err := dial(ctx, addrs[0])
		if err != nil && len(addrs) > 1 {
			if conn, errRest := dialAny(ctx, addrs[1:], port); errRest == nil {
				return conn, nil
			}
		}
		return conn, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		conn net.Conn
		err  error
	}
	results := make(chan result)
	won := make(chan struct{})
	defer close(won)
	try := func(addr netip.Addr) {
		conn, err := dial(ctx, addr)
		select {
		case results <- result{conn, err}:
		case <-won:
			if err == nil {
				_ = conn.Close()
			}
		}
	}
	var firstErr error
	for started, failed := 0, 0; failed < len(addrs); {
		var stagger <-chan time.Time
		if started < len(addrs) {
			go try(addrs[started])
			started++
			stagger = time.After(dialStagger)
		}
		select {
		case <-stagger:
		case r := <-results:
			if r.err == nil {
				return r.conn, nil
			}
			if failed++; firstErr == nil {
				firstErr = r.err
			}
		}
	}
	return nil, firstErr
}
