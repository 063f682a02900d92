package gateway

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"belay/policy"
)

const (
	repeatWindow = 10 * time.Second
	maxRepeats   = 4096
)

// sink takes the datagrams of connected sockets. A UDP connect sends nothing,
// and resolvers use it to sort addresses, so only a datagram is a denial.
type sink struct {
	mu     sync.Mutex
	at     map[netip.Addr]netip.AddrPort
	byPort map[uint16]datagram
}

type datagram struct {
	pid int
	to  netip.AddrPort
}

// Send answers a sendto or sendmsg that names an IP address.
func (g *Gateway) Send(pid int, to netip.AddrPort) Answer {
	to = netip.AddrPortFrom(to.Addr().Unmap().WithZone(""), to.Port())
	if isLocal(to.Addr()) {
		return Answer{Continue: true}
	}
	g.refuseDatagram(datagram{pid, to})
	return Answer{Errno: unix.EACCES}
}

func (g *Gateway) connectDatagram(s socket, pid int, to netip.AddrPort) Answer {
	if isLocal(to.Addr()) {
		return Answer{Continue: true}
	}
	g.sink.mu.Lock()
	defer g.sink.mu.Unlock()
	at, err := g.sinkAt(loopbackFor(to.Addr()))
	if err == nil {
		err = unix.Connect(s.fd, sockaddr(s.domain, at))
	}
	if err == nil {
		g.sink.byPort[s.local().Port()] = datagram{pid, to}
	}
	return failure(err)
}

func (g *Gateway) sinkAt(addr netip.Addr) (netip.AddrPort, error) {
	if at, ok := g.sink.at[addr]; ok {
		return at, nil
	}
	conn, err := g.listenDatagram(netip.AddrPortFrom(addr, 0))
	if err != nil {
		return netip.AddrPort{}, err
	}
	if g.sink.at == nil {
		g.sink.at, g.sink.byPort = map[netip.Addr]netip.AddrPort{}, map[uint16]datagram{}
	}
	g.sink.at[addr] = addrPort(conn.LocalAddr())
	go receive(conn, func(_ []byte, from netip.AddrPort) {
		g.sink.mu.Lock()
		d, ok := g.sink.byPort[from.Port()]
		g.sink.mu.Unlock()
		if ok {
			g.refuseDatagram(d)
		}
	})
	return g.sink.at[addr], nil
}

func (g *Gateway) refuseDatagram(d datagram) {
	if !g.repeats.fresh(d) {
		return
	}
	name, known := g.nameOf(d.to.Addr())
	if !known {
		name = d.to.Addr().String()
	}
	r := policy.Request{Kind: policy.KindNetwork, Op: policy.OpSend, PID: d.pid, Host: name, Port: d.to.Port()}
	_ = g.refuse(r, policy.Verdict{
		Rule: "udp", Reason: "UDP does not leave the sandbox", Instead: "use TCP",
		Quiet: d.to.Addr().IsMulticast(),
	})
}

// repeats keeps a stream of datagrams to one event in each window.
type repeats struct {
	mu   sync.Mutex
	last map[datagram]time.Time
}

func (r *repeats) fresh(d datagram) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.last[d]) < repeatWindow {
		return false
	}
	if r.last == nil || len(r.last) == maxRepeats {
		r.last = map[datagram]time.Time{}
	}
	r.last[d] = time.Now()
	return true
}
