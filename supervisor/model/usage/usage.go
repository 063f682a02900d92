// Package usage counts the tokens that model requests use, in one form for all
// providers, and prices them. Start with Total and LoadPrices.
package usage

import (
	"fmt"
	"strconv"
)

// Tokens is what one request or many used. Input holds none of the cached
// tokens, and Output holds those spent on reasoning.
type Tokens struct {
	Input      int64 `json:"input"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
	Output     int64 `json:"output"`
}

// Sum counts all four sorts.
func (t Tokens) Sum() int64 { return t.Input + t.CacheRead + t.CacheWrite + t.Output }

// Use is one request's share.
type Use struct {
	Model  string `json:"model,omitempty"`
	Tokens Tokens `json:"tokens,omitzero"`
	// Estimated says that the provider gave no count, so that sizes stand in.
	Estimated bool `json:"estimated,omitempty"`
}

// Total is the use of many requests.
type Total struct {
	Requests int `json:"requests"`
	Tokens   `json:"tokens"`
	// Cost is in US dollars. It leaves out the Unpriced requests, whose model has no price.
	Cost      float64 `json:"cost_usd"`
	Unpriced  int     `json:"unpriced"`
	Estimated int     `json:"estimated"`
}

// Add counts one more request, unless it used nothing.
func (t *Total) Add(u Use, prices Prices) {
	if u.Tokens.Sum() == 0 {
		return
	}
	t.Requests++
	t.Input += u.Tokens.Input
	t.CacheRead += u.Tokens.CacheRead
	t.CacheWrite += u.Tokens.CacheWrite
	t.Output += u.Tokens.Output
	cost, priced := prices.Cost(u.Model, u.Tokens)
	if t.Cost += cost; !priced {
		t.Unpriced++
	}
	if u.Estimated {
		t.Estimated++
	}
}

// String is short enough for a status line: "12.3k tokens $0.04".
func (t Total) String() string {
	if t.Unpriced == t.Requests {
		return Count(t.Sum()) + " tokens"
	}
	return Count(t.Sum()) + " tokens " + t.Dollars()
}

// Dollars is the cost, with a + where part of it is unknown, or "?" where all is.
func (t Total) Dollars() string {
	switch t.Unpriced {
	case 0:
		return Dollars(t.Cost)
	case t.Requests:
		return "?"
	default:
		return Dollars(t.Cost) + "+"
	}
}

// Dollars writes an amount in cents, or finer if it is less than one.
func Dollars(amount float64) string {
	if amount > 0 && amount < 0.01 {
		return fmt.Sprintf("$%.4f", amount)
	}
	return fmt.Sprintf("$%.2f", amount)
}

// Count writes a number of tokens briefly.
func Count(n int64) string {
	switch {
	case n >= 999_950:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	case n >= 1000:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	default:
		return strconv.FormatInt(n, 10)
	}
}
