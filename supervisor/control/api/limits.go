package api

import (
	"maps"
	"net/http"
	"sync"

	"golang.org/x/time/rate"
)

// What each caller may use, and the strangers at one address together.
const (
	callsPerSecond = 10
	callBurst      = 100
	maxOpenCalls   = 16
	// maxTracked bounds the callers whose use is kept. When all are busy, a new one is refused.
	maxTracked = 4096
)

var errTooMany = &failure{status: http.StatusTooManyRequests, Code: "too_many", Message: "too many calls: slow down"}

type limits struct {
	mu   sync.Mutex
	uses map[string]*use
}

type use struct {
	rate *rate.Limiter
	open int
}

// admit counts a call, and returns the function that ends it.
func (l *limits) admit(name string) (leave func(), ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.uses == nil {
		l.uses = map[string]*use{}
	}
	u := l.uses[name]
	if u == nil {
		if len(l.uses) >= maxTracked {
			maps.DeleteFunc(l.uses, func(_ string, u *use) bool { return u.open == 0 && u.rate.Tokens() >= callBurst })
		}
		if len(l.uses) >= maxTracked {
			return nil, false
		}
		u = &use{rate: rate.NewLimiter(callsPerSecond, callBurst)}
		l.uses[name] = u
	}
	if u.open >= maxOpenCalls || !u.rate.Allow() {
		return nil, false
	}
	u.open++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		u.open--
	}, true
}
