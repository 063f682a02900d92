package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"belay/policy"
	"belay/policy/host"
	"belay/supervisor/event"
)

// Refusal is the error for a connection that a rule does not let through.
type Refusal struct {
	Target  string
	Verdict policy.Verdict
	// RetryAfter is set when a rate limit refused.
	RetryAfter time.Duration
}

func (r *Refusal) Error() string {
	text := fmt.Sprintf("%s is closed by rule %q", r.Target, r.Verdict.Rule)
	if r.Verdict.Reason != "" {
		text += ": " + event.Printable(r.Verdict.Reason)
	}
	if r.Verdict.Instead != "" {
		text += "\nhint: " + event.Printable(r.Verdict.Instead)
	}
	return text
}

// Dial opens a connection on behalf of a process inside, under the same rules,
// limits and counts as one of its own. A rule's refusal is a *Refusal.
func (g *Gateway) Dial(ctx context.Context, r policy.Request) (net.Conn, error) {
	conn, err := g.dial(ctx, r, false)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// judge takes the host for a registry only where that changes the decision.
func (g *Gateway) judge(ctx context.Context, r policy.Request) (policy.Request, policy.Verdict) {
	v := g.Judge(r)
	if r.Role != "" {
		return r, v
	}
	registry := r
	registry.Role = host.Registries
	if other := g.Judge(registry); (other.Decision != v.Decision || other.Referral != nil && other.Rule != v.Rule) && g.Registry(ctx, r.Host, r.Port) {
		return registry, other
	}
	return r, v
}

func (g *Gateway) dial(ctx context.Context, r policy.Request, mayForward bool) (*outbound, error) {
	proxy, err := g.upstream.proxyFor(r.Host, r.Port)
	var addrs []netip.Addr
	if err == nil {
		addrs, err = g.admit(ctx, r, proxy != nil)
	}
	var conn *outbound
	if err == nil {
		conn, err = reach(ctx, r, addrs, proxy, mayForward)
	}
	if err == nil && proxy == nil {
		// belay may have begun to listen there since the request was admitted.
		if peer, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
			if err = g.keepOff(r, peer.AddrPort().Addr()); err != nil {
				_ = conn.Conn.Close()
			}
		}
	}
	if err == nil {
		conn.tally = g.traffic.opened(r.Target())
		return conn, nil
	}
	if refusal := new(Refusal); !errors.As(err, &refusal) && ctx.Err() == nil {
		cause, hint, _ := strings.Cut(err.Error(), "\nhint: ")
		g.report(r.PID, event.OpFail, r.Target(), policy.Verdict{
			Decision: policy.Audit, Rule: "unreachable", Reason: cause, Instead: hint,
			// A local client is told at once, and may only be probing.
			Quiet: r.Host == host.Local,
		})
	}
	return nil, err
}

// admit returns the addresses that the request may be dialled at. The name is
// judged before any query for it leaves, and then each address that it has.
func (g *Gateway) admit(ctx context.Context, r policy.Request, proxied bool) ([]netip.Addr, error) {
	if r.Host == host.Local {
		if err := g.keepOff(r, loopback4()); err != nil {
			return nil, err
		}
	}
	r, byName := g.judge(ctx, r)
	decided := !byName.Permits()
	if decided {
		if err := g.decide(ctx, r); err != nil {
			return nil, err
		}
	}
	if err := g.throttle(r); err != nil {
		return nil, err
	}
	addrs, lookupErr := g.resolve(ctx, r.Host, proxied)
	if err := g.keepOff(r, addrs...); err != nil {
		return nil, err
	}
	var open []netip.Addr
	last := r
	for _, addr := range addrs {
		r.Addr = addr.Unmap()
		at, v := g.judge(ctx, r)
		passes := v.Permits() || decided && v.Rule == byName.Rule
		if len(open) == 0 {
			last = at
		}
		if passes {
			open = append(open, at.Addr)
		}
	}
	if len(open) == 0 && len(addrs) > 0 {
		decided, open = false, []netip.Addr{last.Addr}
	}
	if !decided {
		if err := g.decide(ctx, last); err != nil {
			return nil, err
		}
	}
	return open, lookupErr
}

func (g *Gateway) decide(ctx context.Context, r policy.Request) error {
	v := g.Decide(ctx, r)
	g.traffic.judged(r.Target(), v)
	if !v.Permits() {
		return &Refusal{Target: r.Target(), Verdict: v}
	}
	return nil
}

// refuse denies by a rule of the gateway's own, which no grant lifts.
func (g *Gateway) refuse(r policy.Request, v policy.Verdict) *Refusal {
	v.Decision, v.Fixed = policy.Deny, true
	g.traffic.judged(r.Target(), v)
	g.report(r.PID, r.Op, r.Target(), v)
	return &Refusal{Target: r.Target(), Verdict: v}
}

func (g *Gateway) report(pid int, op policy.Op, target string, v policy.Verdict) {
	g.Emit(event.Event{
		Kind: policy.KindNetwork, Op: op, Target: target, PID: pid, Decision: v.Decision, Rule: v.Rule,
		Source: v.Source, Reason: v.Reason, Instead: v.Instead, Detail: v.Detail, Quiet: v.Quiet, Fixed: v.Fixed,
	})
}

// resolve returns no address and no error for a name that only the upstream proxy can resolve.
func (g *Gateway) resolve(ctx context.Context, name string, proxied bool) ([]netip.Addr, error) {
	if name == host.Local {
		return []netip.Addr{loopback4(), netip.IPv6Loopback()}, nil
	}
	if addr, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{addr}, nil
	}
	if proxied {
		return g.upstream.resolve(ctx, name, g.Lookup), nil
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs, err := g.Lookup(ctx, name)
	// The resolver's own message differs each time, so that its repeats would not fold.
	if failure, ok := errors.AsType[*net.DNSError](err); err == nil && len(addrs) == 0 || ok && failure.IsNotFound {
		return nil, fmt.Errorf("cannot resolve %s: no such host", name)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot resolve %s: no name server gave an answer", name)
	}
	return addrs, nil
}
