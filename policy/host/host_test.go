package host

import (
	"net/netip"
	"strings"
	"testing"
)

func TestNormalize(t *testing.T) {
	for text, want := range map[string]string{
		"Example.COM.":         "example.com",
		"bücher.example":       "xn--bcher-kva.example",
		"ｅｘａｍｐｌｅ。com":          "example.com",
		"_srv.a-b.example":     "_srv.a-b.example",
		"2130706433":           "127.0.0.1",
		"0x7f.1":               "127.0.0.1",
		"0177.0.0.01":          "127.0.0.1",
		"0XA9FEA9FE":           "169.254.169.254",
		"１２７.０.０.１":            "127.0.0.1",
		"[::FFFF:10.0.0.1]":    "10.0.0.1",
		"2001:DB8:0:0:0:0:0:1": "2001:db8::1",
	} {
		if got, err := Normalize(text); got != want || err != nil {
			t.Errorf("Normalize(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{
		"", ".", "a..b", "a b.com", "evil.com\x00.good.com", "a.com\r\nX: y", "user@a.com", "a.com/x", "-a.com", "a!b.com",
		"1.2.3.256", "1.2.3.4.5", "08.1.1.1", "0b1.1", "1_0.1", "a.1", "4294967296", "fe80::1%eth0", "[1.2.3.4]", "a.com:80", "\xff.com",
		strings.Repeat("a", 64) + ".com", strings.Repeat("abc.", 64) + "com",
	} {
		if got, err := Normalize(text); err == nil {
			t.Errorf("Normalize(%q) = %q, want an error", text, got)
		}
	}
}

func FuzzNormalize(f *testing.F) {
	for _, seed := range []string{"Example.com.", "0x7f.1", "[::1]", "bücher.example", "*.a.b:1-2", "10.0.0.0/8:5"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := Parse(text); err == nil {
			p.Match(Target{Name: "a.example", Port: 1})
		}
		name, err := Normalize(text)
		if err != nil {
			return
		}
		if again, err := Normalize(name); again != name || err != nil {
			t.Fatalf("%q gives %q, and then %q, %v", text, name, again, err)
		}
		if p, err := Parse(text); err != nil || !p.Match(Target{Name: name, Port: 1}) {
			t.Fatalf("%q as a pattern does not match itself: %v", text, err)
		}
	})
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		port          uint16
		want          bool
	}{
		{"x.com", "x.com", 22, true},
		{"X.com.:443", "x.com", 443, true},
		{"x.com:443", "x.com", 80, false},
		{"x.com", "a.x.com", 80, false},
		{"*.x.com", "a.b.x.com", 80, true},
		{"*.x.com", "x.com", 80, false},
		{"*.x.com", "ax.com", 80, false},
		{"*.x.com", "a.x.com.evil.test", 80, false},
		{"api.*", "api.x.com", 80, true},
		{"api.*", "a.api.com", 80, false},
		{"api.*.com", "api.x.com", 80, true},
		{"api.*.com", "api.x.y.com", 80, false},
		{"*.bücher.example", "a.xn--bcher-kva.example", 80, true},
		{"*:8000-8099", "192.0.2.1", 8099, true},
		{"*:8000-8099", "x.com", 8100, false},
		{"*.*", "192.0.2.1", 80, false},
		{"192.0.2.0/24:443", "192.0.2.9", 443, true},
		{"192.0.2.0/24", "192.0.3.9", 443, false},
		{"192.0.2.0/24", "64:ff9b::c000:209", 443, true},
		{"2001:db8::/32", "2001:db8::5", 1, true},
		{"[2001:db8::/32]:443", "2001:db8::5", 80, false},
		{"[2001:db8::5]:443", "2001:db8::5", 443, true},
		{"localhost:5432", "::1", 5432, true},
		{"127.0.0.1:5432", "localhost", 5432, true},
		{"localhost:5432", "localhost", 5433, false},
		{"@registries", "x.com", 443, false},
	} {
		p, err := Parse(c.pattern)
		if err != nil {
			t.Errorf("Parse(%q): %v", c.pattern, err)
		} else if got := p.Match(Target{Name: c.name, Port: c.port}); got != c.want {
			t.Errorf("%q matches %s port %d: %v, want %v", c.pattern, c.name, c.port, got, c.want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"", "https://x.com", "x.com/path", "x.com:", "x.com:0", "x.com:70000", "x.com:9-1", "a*.com", "10.*", "10.0.0.0/33", "@all", "x..com"} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), "\nhint: ") {
			t.Errorf("Parse(%q) = %v, want an error with a hint", text, err)
		}
	}
}

func TestClassOf(t *testing.T) {
	for text, want := range map[string]Class{
		"203.0.113.7": Public, "2001:db8::1": Public, "172.32.0.1": Public, "64:ff9b::cb00:7107": Public,
		"127.8.8.8": Loopback, "0.0.0.0": Loopback, "::": Loopback, "::ffff:127.0.0.1": Loopback,
		"10.1.1.1": Private, "172.31.255.255": Private, "100.64.0.1": Private, "fd12::1": Private, "2002:c0a8:101::": Private,
		"169.254.1.1": LinkLocal, "fe80::1%eth0": LinkLocal,
		"169.254.169.254": Metadata, "64:ff9b::a9fe:a9fe": Metadata, "fd00:ec2::254": Metadata, "168.63.129.16": Metadata,
		"224.0.0.251": Reserved, "255.255.255.255": Reserved, "ff02::1": Reserved,
	} {
		if got := ClassOf(netip.MustParseAddr(text)); got != want {
			t.Errorf("ClassOf(%s) = %q, want %q", text, got, want)
		}
	}
}
