package gateway

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"belay/policy/host"
)

// Stand-in addresses come from 198.18.0.0/15, which RFC 2544 keeps off the internet.
const (
	standInBase = 198<<24 | 18<<16
	standInSize = 1 << 17
	// MaxNames is how many distinct names one run may look up.
	MaxNames = standInSize - 2

	answerTTL = 300
	maxQuery  = 1500
)

// standIns gives each name an address of its own, for the whole run.
type standIns struct {
	mu    sync.Mutex
	index map[string]uint32
	names []string
}

func standInIndex(addr netip.Addr) uint32 {
	return binary.BigEndian.Uint32(addr.AsSlice()) - standInBase
}

func isStandIn(addr netip.Addr) bool { return addr.Is4() && standInIndex(addr) < standInSize }

func (s *standIns) address(name string) (netip.Addr, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, ok := s.index[name]
	if !ok {
		if len(s.names) == MaxNames {
			return netip.Addr{}, false
		}
		if s.index == nil {
			s.index = map[string]uint32{}
		}
		s.names = append(s.names, name)
		i = uint32(len(s.names))
		s.index[name] = i
	}
	return netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, standInBase+i))
}

func (s *standIns) name(addr netip.Addr) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := int(standInIndex(addr)); 0 < i && i <= len(s.names) {
		return s.names[i-1], true
	}
	return "", false
}

// ServeDNS starts the resolver on the sandbox's 127.0.0.1. It sends no query on.
func (g *Gateway) ServeDNS() error {
	if g.Shared {
		return nil
	}
	conn, err := g.listenDatagram(netip.AddrPortFrom(loopback4(), 53))
	if err != nil {
		return fmt.Errorf("start the sandbox's resolver: %w", err)
	}
	go receive(conn, func(query []byte, from netip.AddrPort) {
		if reply, err := g.names.answer(query); err == nil {
			_, _ = conn.WriteToUDPAddrPort(reply, from)
		}
	})
	return nil
}

func (g *Gateway) listenDatagram(at netip.AddrPort) (*net.UDPConn, error) {
	bind := func(s socket) error { return unix.Bind(s.fd, sockaddr(s.domain, at)) }
	conn, err := inside(g, at.Addr(), unix.SOCK_DGRAM, bind, net.FilePacketConn)
	if err != nil {
		return nil, err
	}
	g.own(conn)
	udp, ok := conn.(*net.UDPConn)
	if !ok {
		return nil, unix.EPROTOTYPE
	}
	return udp, nil
}

func receive(conn *net.UDPConn, handle func(data []byte, from netip.AddrPort)) {
	for buffer := make([]byte, maxQuery); ; {
		n, from, err := conn.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			handle(buffer[:n], from)
		}
	}
}

// answer gives a name one IPv4 address, whatever it has outside, and no record of any other type.
func (s *standIns) answer(query []byte) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil, errors.New("not a query")
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, OpCode: header.OpCode, Response: true, Authoritative: true,
		RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
	}}
	question, err := parser.Question()
	if err != nil || header.OpCode != 0 {
		reply.RCode = dnsmessage.RCodeFormatError
		return reply.Pack()
	}
	reply.Questions = []dnsmessage.Question{question}
	name, err := host.Normalize(question.Name.String())
	if err != nil || strings.HasSuffix(name, ".arpa") && question.Type == dnsmessage.TypePTR {
		reply.RCode = dnsmessage.RCodeNameError
		return reply.Pack()
	}
	if question.Type != dnsmessage.TypeA || question.Class != dnsmessage.ClassINET {
		return reply.Pack()
	}
	addr, ok := loopback4(), true
	if !host.IsLocal(name) {
		addr, ok = s.address(name)
	}
	if !ok {
		reply.RCode = dnsmessage.RCodeServerFailure
		return reply.Pack()
	}
	reply.Answers = []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: answerTTL},
		Body:   &dnsmessage.AResource{A: addr.As4()},
	}}
	return reply.Pack()
}
