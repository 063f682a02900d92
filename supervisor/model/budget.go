package model

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"sync"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/model/usage"
)

// ledger is what the run has used, with the responses that still stream.
type ledger struct {
	mu       sync.Mutex
	lastID   uint64
	settled  usage.Total
	inFlight map[uint64]usage.Use
	// approved holds what the user has let the run go past.
	approved map[string]bool
}

func (l *ledger) open() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	return l.lastID
}

func (l *ledger) update(id uint64, u usage.Use) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inFlight == nil {
		l.inFlight = map[uint64]usage.Use{}
	}
	l.inFlight[id] = u
}

func (l *ledger) settle(id uint64, u usage.Use, prices usage.Prices) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.inFlight, id)
	l.settled.Add(u, prices)
}

// approve records an approval, or with ok false only reports whether there is one.
func (l *ledger) approve(what string, ok bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.approved == nil {
		l.approved = map[string]bool{}
	}
	if ok {
		l.approved[what] = true
	}
	return l.approved[what]
}

// Usage is what the run has used so far.
func (p *Proxy) Usage() usage.Total {
	p.ledger.mu.Lock()
	defer p.ledger.mu.Unlock()
	total := p.ledger.settled
	for _, u := range p.ledger.inFlight {
		total.Add(u, p.Prices)
	}
	return total
}

func (x *exchange) checkLimits() error {
	if !x.request.Generates && x.request.Model == "" {
		return nil
	}
	name := event.Shorten(cmp.Or(x.request.Model, "(no model named)"), maxField)
	if use := (policy.Request{Kind: policy.KindModel, Op: policy.OpUse, Name: name}); !x.Judge(use).Permits() {
		if err := x.decide(use.Op, use.Name); err != nil {
			return err
		}
	}
	if !x.request.Generates {
		return nil
	}
	if limit := x.limits.MaxRequestTokens; limit > 0 && x.request.Tokens > limit {
		if err := x.decide(policy.OpExceed, fmt.Sprintf("%d tokens in one request to %s", limit, name)); err != nil {
			return err
		}
	}
	for _, what := range x.overruns(name) {
		if x.ledger.approve(what, false) {
			continue
		}
		if err := x.decide(policy.OpSpend, what); err != nil {
			return err
		}
		x.ledger.approve(what, true)
	}
	return nil
}

// overruns names the budgets that are spent. Each name holds the latest multiple
// reached, so an approval lasts for one more budget's worth.
func (x *exchange) overruns(model string) (spent []string) {
	if x.limits.BudgetTokens == 0 && x.limits.BudgetUSD == 0 {
		return nil
	}
	total := x.Usage()
	if budget := x.limits.BudgetTokens; budget > 0 && total.Sum() >= budget {
		spent = append(spent, fmt.Sprintf("more than %d tokens", total.Sum()/budget*budget))
	}
	if budget := x.limits.BudgetUSD; budget > 0 {
		if total.Cost >= budget {
			spent = append(spent, "more than "+usage.Dollars(math.Floor(total.Cost/budget)*budget))
		}
		if _, priced := x.Prices.Cost(x.request.Model, usage.Tokens{}); !priced {
			spent = append(spent, fmt.Sprintf("on %s, which has no price in %s", model, usage.PricesFile))
		}
	}
	return spent
}

func (x *exchange) decide(op policy.Op, name string) error {
	v := x.Decide(x.ctx, policy.Request{Kind: policy.KindModel, Op: op, PID: x.pid, Name: name})
	if v.Permits() {
		return nil
	}
	return refusal{http.StatusForbidden, fmt.Errorf("rule %q does not let this run %s %s: %s\nhint: %s", v.Rule, op, name, v.Reason, v.Instead)}
}
