package gateway

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"belay/policy"
	"belay/policy/host"
)

// sweepBuckets is how many buckets are kept before the full ones are forgotten.
const sweepBuckets = 4096

// bucketKey holds the limit's figures, so a reloaded policy that changes them gets a new bucket.
type bucketKey struct {
	name, source, host string
	perMinute, burst   int
}

type buckets struct {
	mu   sync.Mutex
	held map[bucketKey]*rate.Limiter
}

// ShareRates has a gateway that has served nothing yet draw on another's buckets.
func (g *Gateway) ShareRates(with *Gateway) { g.buckets = with.buckets }

func (g *Gateway) throttle(r policy.Request) error {
	limit, wait := g.buckets.take(g.Rates(), host.Target{Name: r.Host, Port: r.Port, Role: r.Role}, time.Now())
	if wait == 0 {
		return nil
	}
	refusal := g.refuse(r, policy.Verdict{
		Rule: limit.Name, Source: limit.Source, Instead: "wait, and try again",
		Reason: fmt.Sprintf("it allows %d connections a minute", limit.PerMinute),
	})
	refusal.RetryAfter = wait
	return refusal
}

// take draws a token from each bucket that applies, or from none: then it
// returns the limit that is spent, and how long it needs.
func (b *buckets) take(limits []policy.Rate, to host.Target, now time.Time) (policy.Rate, time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.held) >= sweepBuckets {
		maps.DeleteFunc(b.held, func(key bucketKey, bucket *rate.Limiter) bool { return bucket.TokensAt(now) >= float64(key.burst) })
	}
	var drawn []*rate.Limiter
	for _, limit := range limits {
		key := bucketKey{name: limit.Name, source: limit.Source, perMinute: limit.PerMinute, burst: limit.Burst}
		if len(limit.Hosts) > 0 {
			if !slices.ContainsFunc(limit.Hosts, func(p host.Pattern) bool { return p.Match(to) }) {
				continue
			}
			key.host = to.Name
		}
		bucket := b.bucket(key)
		if lacking := 1 - bucket.TokensAt(now); lacking > 0 {
			return limit, max(1, time.Duration(lacking*float64(time.Minute)/float64(limit.PerMinute)))
		}
		drawn = append(drawn, bucket)
	}
	for _, bucket := range drawn {
		bucket.AllowN(now, 1)
	}
	return policy.Rate{}, 0
}

func (b *buckets) bucket(key bucketKey) *rate.Limiter {
	if b.held == nil {
		b.held = map[bucketKey]*rate.Limiter{}
	}
	if b.held[key] == nil {
		b.held[key] = rate.NewLimiter(rate.Limit(key.perMinute)/60, key.burst)
	}
	return b.held[key]
}
