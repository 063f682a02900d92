package host

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Role is a set of hosts that the user's own settings name, and no rule spells out.
type Role string

// The roles, as rules write them.
const (
	// Registries are the package registries of the user's tools.
	Registries Role = "@registries"
	// Models are the model APIs of the agent, and the base URLs that the user set.
	Models Role = "@models"
)

// Target is where a connection wants to go.
type Target struct {
	// Name is normalised, and may be an address.
	Name string
	// Addr is what Name resolved to, once that is known.
	Addr netip.Addr
	Port uint16
	Role Role
}

// Address is the target's address, if it is known or its name spells one.
func (t Target) Address() netip.Addr {
	if t.Addr.IsValid() {
		return t.Addr.Unmap().WithZone("")
	}
	if addr, err := netip.ParseAddr(t.Name); err == nil {
		return addr
	}
	if IsLocal(t.Name) {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.Addr{}
}

// Ports is a range of ports, both ends included.
type Ports struct{ Low, High uint16 }

// ParsePorts reads "443", "8000-8099" or "*".
func ParsePorts(text string) (Ports, error) {
	if text == "*" {
		return Ports{0, 65535}, nil
	}
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	low, errLow := strconv.ParseUint(first, 10, 16)
	high, errHigh := strconv.ParseUint(last, 10, 16)
	if errLow != nil || errHigh != nil || low == 0 || low > high {
		return Ports{}, fmt.Errorf("%q is not a port\nhint: write a number from 1 to 65535, a range such as 8000-8099, or *", text)
	}
	return Ports{uint16(low), uint16(high)}, nil
}

// Contains reports whether the port is in the range.
func (p Ports) Contains(port uint16) bool { return p.Low <= port && port <= p.High }

// Pattern is one entry of a rule's hosts.
type Pattern struct {
	role   Role
	prefix netip.Prefix
	labels []string
	ports  Ports
}

// Parse reads a name, a name with * for whole labels, an address or a CIDR
// range, each with an optional port, or a role. With no port, all ports match.
func Parse(text string) (Pattern, error) {
	if strings.Contains(text, "://") {
		return Pattern{}, fmt.Errorf("%q is a URL\nhint: write the host and port alone, as in example.com:443", text)
	}
	name, port := splitPort(text)
	ports, err := ParsePorts(port)
	if err != nil {
		return Pattern{}, err
	}
	p := Pattern{ports: ports}
	switch {
	case strings.HasPrefix(name, "@"):
		if p.role = Role(name); p.role != Registries && p.role != Models {
			err = fmt.Errorf("%q is not a set of hosts\nhint: the sets are %s and %s", name, Registries, Models)
		}
	case strings.Contains(name, "/"):
		p.prefix, err = parsePrefix(name)
	case strings.Contains(name, "*"):
		p.labels, err = parseWildcard(name)
	default:
		err = p.setExact(name)
	}
	return p, err
}

// splitPort takes a bare IPv6 address or range to have no port.
func splitPort(text string) (name, port string) {
	i := strings.LastIndexByte(text, ':')
	if i < 0 || strings.Count(text, ":") > 1 && !strings.HasSuffix(text[:i], "]") {
		return text, "*"
	}
	return text[:i], text[i+1:]
}

func parsePrefix(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(strings.NewReplacer("[", "", "]", "").Replace(text))
	if err != nil {
		return prefix, fmt.Errorf("%q is not an address range\nhint: write it as 10.0.0.0/8 or [fd00::/8]:443; rules hold no paths", text)
	}
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked(), nil
}

func parseWildcard(text string) ([]string, error) {
	labels := strings.Split(strings.TrimSuffix(text, "."), ".")
	numeric := false
	for i, label := range labels {
		if label == "*" {
			continue
		}
		name, err := toASCII(label)
		if err != nil || !isLabel(name) {
			return nil, fmt.Errorf("%q is not a host pattern\nhint: * stands for whole labels, as in *.example.com or api.*.com", text)
		}
		labels[i], numeric = name, isNumber(name)
	}
	if numeric {
		return nil, fmt.Errorf("%q has a * in an address\nhint: write a range, as in 192.168.0.0/16", text)
	}
	return labels, nil
}

func (p *Pattern) setExact(text string) error {
	name, err := Normalize(text)
	if err != nil {
		return fmt.Errorf("%w\nhint: write a host as example.com, example.com:443 or [2001:db8::1]:443", err)
	}
	if IsLocal(name) {
		p.labels = []string{Local}
	} else if addr, err := netip.ParseAddr(name); err == nil {
		p.prefix = netip.PrefixFrom(addr, addr.BitLen())
	} else {
		p.labels = strings.Split(name, ".")
	}
	return nil
}

// Match reports whether the pattern covers the target, by name or by address.
func (p Pattern) Match(t Target) bool {
	switch {
	case !p.ports.Contains(t.Port):
		return false
	case p.role != "":
		return p.role == t.Role
	case p.prefix.IsValid():
		return p.prefix.Contains(t.Address()) || p.prefix.Contains(carried(t.Address()))
	case p.isLocal():
		return ClassOf(t.Address()) == Loopback
	case len(p.labels) == 1 && p.labels[0] == "*":
		return true
	}
	if _, err := netip.ParseAddr(t.Name); err == nil {
		return false
	}
	return matchLabels(p.labels, strings.Split(t.Name, "."))
}

// Covers reports whether the pattern plainly matches all that another does.
func (p Pattern) Covers(other Pattern) bool {
	switch {
	case p.ports.Low > other.ports.Low || p.ports.High < other.ports.High:
		return false
	case slices.Equal(p.labels, []string{"*"}):
		return true
	case p.prefix.IsValid():
		return p.prefix.Bits() <= other.prefix.Bits() && p.prefix.Contains(other.prefix.Addr())
	case p.role != "" || other.labels == nil:
		return p.role != "" && p.role == other.role
	case slices.Contains(other.labels, "*") && len(p.labels) > 2 && slices.Contains(p.labels[1:len(p.labels)-1], "*"):
		return slices.Equal(p.labels, other.labels)
	default:
		return matchLabels(p.labels, other.labels)
	}
}

// NamesClosed reports whether the pattern names a closed address outright, and
// so can open it. A role does: the user's own settings name its hosts.
func (p Pattern) NamesClosed() bool {
	return p.role != "" || p.isLocal() || p.prefix.IsValid() && withinClosed(p.prefix)
}

func (p Pattern) isLocal() bool { return len(p.labels) == 1 && p.labels[0] == Local }

// matchLabels lets a * at either end stand for one label or more, and one in
// the middle for exactly one.
func matchLabels(pattern, name []string) bool {
	same := func(p, n string) bool { return p == "*" || p == n }
	for start := 0; start+len(pattern) <= len(name); start++ {
		end := start + len(pattern)
		fits := (start == 0 || pattern[0] == "*") && (end == len(name) || pattern[len(pattern)-1] == "*")
		if fits && slices.EqualFunc(pattern, name[start:end], same) {
			return true
		}
	}
	return false
}
