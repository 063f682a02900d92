// Package host reads the names and addresses that network rules and requests
// hold. Normalize gives each host one spelling, and Parse reads a rule's pattern.
package host

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// Local is the name of the host's loopback, however it was spelled.
const Local = "localhost"

const (
	maxName  = 253
	maxLabel = 63
)

// Normalize returns the one spelling of a name or an address: lower case, no
// trailing dot or brackets, punycode, and addresses in their usual form.
func Normalize(text string) (string, error) {
	if len(text) > 4*maxName {
		return "", fmt.Errorf("a host name is at most %d bytes long", maxName)
	}
	if strings.ContainsAny(text, ":[]") {
		return normalizeIPv6(text)
	}
	name, err := toASCII(text)
	if err != nil {
		return "", err
	}
	name = strings.TrimSuffix(name, ".")
	labels := strings.Split(name, ".")
	if isNumber(labels[len(labels)-1]) {
		addr, ok := parseIPv4(labels)
		if !ok {
			return "", fmt.Errorf("%q is not an IPv4 address", text)
		}
		return addr.String(), nil
	}
	if len(name) > maxName {
		return "", fmt.Errorf("a host name is at most %d bytes long", maxName)
	}
	for _, label := range labels {
		if !isLabel(label) {
			return "", fmt.Errorf("%q is not a host name", text)
		}
	}
	return name, nil
}

// IsLocal reports whether a normalised host stands for the machine itself.
func IsLocal(name string) bool {
	if addr, err := netip.ParseAddr(name); err == nil {
		return addr.IsLoopback() || addr.IsUnspecified()
	}
	return name == Local || strings.HasSuffix(name, "."+Local)
}

func normalizeIPv6(text string) (string, error) {
	bare := text
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		bare = text[1 : len(text)-1]
	}
	addr, err := netip.ParseAddr(bare)
	if err != nil || !addr.Is6() || addr.Zone() != "" {
		return "", fmt.Errorf("%q is not an IPv6 address", text)
	}
	return addr.Unmap().String(), nil
}

func toASCII(text string) (string, error) {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text), nil
	}
	name, err := idna.Lookup.ToASCII(text)
	if err != nil || !utf8.ValidString(text) {
		return "", fmt.Errorf("%q is not a host name", text)
	}
	return name, nil
}

// isLabel accepts underscores too: DNS does, and real hosts have them.
func isLabel(label string) bool {
	if label == "" || len(label) > maxLabel || label[0] == '-' {
		return false
	}
	return strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}

func isNumber(label string) bool {
	if digits, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return label != "" && strings.Trim(label, "0123456789") == ""
}

// parseIPv4 follows inet_aton: up to four parts in decimal, octal or hex, of
// which the last fills the bytes that are left.
func parseIPv4(parts []string) (netip.Addr, bool) {
	if len(parts) > 4 {
		return netip.Addr{}, false
	}
	var value uint64
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		n, err := strconv.ParseUint(part, 0, bits)
		if err != nil || !isNumber(part) {
			return netip.Addr{}, false
		}
		value = value<<bits | n
	}
	return netip.AddrFrom4([4]byte{byte(value >> 24), byte(value >> 16), byte(value >> 8), byte(value)}), true
}
