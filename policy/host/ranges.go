package host

import (
	"net/netip"
	"sync"
)

// Class is the sort of place that an address leads to.
type Class string

// The classes. All but Public are closed unless a rule names them.
const (
	Public    Class = ""
	Loopback  Class = "loopback"
	Private   Class = "private"
	LinkLocal Class = "link-local"
	Metadata  Class = "metadata"
	Reserved  Class = "reserved"
)

type closedRange struct {
	prefix netip.Prefix
	class  Class
}

// closedRanges lists the narrower ranges first.
var closedRanges = sync.OnceValue(func() []closedRange {
	var ranges []closedRange
	add := func(class Class, prefixes ...string) {
		for _, p := range prefixes {
			ranges = append(ranges, closedRange{netip.MustParsePrefix(p), class})
		}
	}
	add(Metadata, "169.254.169.254/32", "169.254.170.2/32", "100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::254/128")
	add(Loopback, "127.0.0.0/8", "0.0.0.0/32", "::1/128", "::/128")
	add(Private, "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7", "fec0::/10", "64:ff9b:1::/48")
	add(LinkLocal, "169.254.0.0/16", "fe80::/10")
	add(Reserved, "0.0.0.0/8", "192.0.0.0/24", "224.0.0.0/3", "::/96", "2001::/32", "ff00::/8")
	return ranges
})

// ClassOf classifies an address, also by the IPv4 address that it may carry.
func ClassOf(addr netip.Addr) Class {
	addr = carried(addr.WithZone(""))
	for _, r := range closedRanges() {
		if r.prefix.Contains(addr) {
			return r.class
		}
	}
	return Public
}

// carried is the IPv4 address that a mapped, NAT64 or 6to4 address leads to, or
// else the address itself.
func carried(addr netip.Addr) netip.Addr {
	if !addr.Is6() {
		return addr
	}
	b := addr.As16()
	switch {
	case [12]byte(b[:12]) == [12]byte{0, 0x64, 0xff, 0x9b}:
		return netip.AddrFrom4([4]byte(b[12:]))
	case b[0] == 0x20 && b[1] == 0x02:
		return netip.AddrFrom4([4]byte(b[2:6]))
	default:
		return addr.Unmap()
	}
}

// withinClosed reports whether all of a prefix lies in one closed range. A
// prefix such as 0.0.0.0/0 covers those ranges, and does not name them.
func withinClosed(p netip.Prefix) bool {
	for _, r := range closedRanges() {
		if r.prefix.Bits() <= p.Bits() && r.prefix.Contains(p.Addr()) {
			return true
		}
	}
	return p.IsSingleIP() && ClassOf(p.Addr()) != Public
}
