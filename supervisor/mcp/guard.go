// Package mcp stands between MCP clients and their servers. It judges the
// listing and calling of tools, and passes all else on byte for byte. Start with
// New, then Session.Relay for stdio or Guard.Proxy for streamable HTTP.
package mcp

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/time/rate"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/mcp/pins"
)

const (
	maxName    = 80
	maxServers = 256
	// maxNews bounds the notices that one server can cause.
	maxNews = 1000
)

// Config is what a guard needs of its run.
type Config struct {
	// Judge gives the policy's verdict and records nothing.
	Judge  func(policy.Request) policy.Verdict
	Decide policy.Decide
	// Refuse records a denial that is the guard's own.
	Refuse func(context.Context, policy.Request, policy.Verdict)
	Emit   func(event.Event)
	// Rules are asked for at each message, so that they follow a reload.
	Rules func(server string) (policy.MCPServer, policy.DLP)
	// Wary hears that something read like a prompt injection.
	Wary func()
	Pins *pins.Store
	// Buckets, if set, is the guard whose rate limits this one draws on.
	Buckets *Guard
}

// Guard mediates all the servers of one run.
type Guard struct {
	Config
	mu      sync.Mutex
	servers map[string]*server
}

// New returns a guard with no servers yet.
func New(c Config) *Guard { return &Guard{Config: c, servers: map[string]*server{}} }

// server is what all sessions with servers of one name share.
type server struct {
	*Guard
	name string

	mu     sync.Mutex
	bucket *rate.Limiter
	told   map[string]bool
	cut    cutResults
}

// CheckName refuses a server's name that rules could not tell from a tool's.
func CheckName(name string) error {
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || !unicode.IsPrint(r) }) {
		return fmt.Errorf("%q cannot name a server\nhint: give --server a name of up to %d bytes, with no /", event.Shorten(name, maxName), maxName)
	}
	return nil
}

func (g *Guard) server(name string) (*server, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.servers[name] == nil {
		if len(g.servers) == maxServers {
			return nil, fmt.Errorf("a run may have %d MCP servers at most", maxServers)
		}
		g.servers[name] = &server{Guard: g, name: name, told: map[string]bool{}}
	}
	return g.servers[name], nil
}

// isNews reports whether something has yet to be told: clients list tools again and again.
func (s *server) isNews(what string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.told[what] || len(s.told) == maxNews {
		return false
	}
	s.told[what] = true
	return true
}

// takeToken draws on the server's bucket, and returns the seconds to wait if that is empty.
func (s *server) takeToken(rules policy.MCPServer) (wait float64) {
	if rules.PerMinute == 0 {
		return 0
	}
	if s.Buckets != nil {
		shared, err := s.Buckets.server(s.name)
		if err != nil {
			return 60
		}
		return shared.takeToken(rules)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	perSecond := rate.Limit(rules.PerMinute) / 60
	if s.bucket == nil || s.bucket.Limit() != perSecond || s.bucket.Burst() != rules.Burst {
		s.bucket = rate.NewLimiter(perSecond, rules.Burst)
	}
	if s.bucket.Allow() {
		return 0
	}
	return max(0.1, (1-s.bucket.Tokens())/float64(perSecond))
}
