package gateway

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"belay/policy"
)

// Past maxHosts destinations, new ones are counted together as otherHosts.
const (
	maxHosts   = 2000
	otherHosts = "(others)"
)

// Host is what a run has had to do with one destination.
type Host struct {
	// Target is the host and port.
	Target         string
	Sent, Received int64
	// Open counts the connections that stand now; Allowed and Denied count verdicts.
	Open, Allowed, Denied int
	// Decision, Rule and Last belong to the latest verdict.
	Decision policy.Decision
	Rule     string
	Last     time.Time
}

type traffic struct {
	mu    sync.Mutex
	hosts map[string]*tally
}

type tally struct {
	Host
	sent, received, open atomic.Int64
}

func (t *traffic) at(target string) *tally {
	if t.hosts == nil {
		t.hosts = map[string]*tally{}
	}
	if t.hosts[target] == nil && len(t.hosts) >= maxHosts {
		target = otherHosts
	}
	if t.hosts[target] == nil {
		t.hosts[target] = &tally{Host: Host{Target: target}}
	}
	return t.hosts[target]
}

func (t *traffic) judged(target string, v policy.Verdict) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.at(target)
	h.Decision, h.Rule, h.Last = v.Decision, v.Rule, time.Now()
	if v.Permits() {
		h.Allowed++
	} else {
		h.Denied++
	}
}

func (t *traffic) opened(target string) *tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.at(target)
	h.open.Add(1)
	return h
}

// Hosts lists the destinations, the latest first.
func (g *Gateway) Hosts() []Host {
	g.traffic.mu.Lock()
	defer g.traffic.mu.Unlock()
	list := make([]Host, 0, len(g.traffic.hosts))
	for _, t := range g.traffic.hosts {
		h := t.Host
		h.Sent, h.Received, h.Open = t.sent.Load(), t.received.Load(), int(t.open.Load())
		list = append(list, h)
	}
	slices.SortFunc(list, func(a, b Host) int { return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.Target, b.Target)) })
	return list
}
