package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// KindModel is a request to a model's API. Its Name is the model, or the limit that it would pass.
const KindModel Kind = "model"

// The operations on a model.
const (
	OpUse    Op = "use"
	OpExceed Op = "exceed"
	OpSpend  Op = "spend"
)

// Models are the settings of the model proxy. A limit of zero is none.
type Models struct {
	MaxRequestTokens int64
	BudgetTokens     int64
	BudgetUSD        float64
	LogBodies        bool
}

type modelsSpec struct {
	Line             int      `yaml:",line"`
	Allow            []string `yaml:"allow" doc:"The models that may be used; * is any text. Left out, all may."`
	MaxRequestTokens *uint32  `yaml:"max_request_tokens" doc:"Ask before sending a request whose input is estimated to be larger."`
	BudgetTokens     *uint32  `yaml:"budget_tokens" doc:"Ask each time that the run has used this many more tokens."`
	BudgetUSD        *float64 `yaml:"budget_usd" doc:"Ask each time that the run has cost this many more US dollars."`
	LogBodies        *bool    `yaml:"log_bodies" doc:"Keep the bodies of requests and responses in the run's log, redacted."`
	Bypass           Decision `yaml:"bypass" enum:"audit,ask,deny" doc:"What happens to a connection to a model's API that goes round the proxy."`
	AfterInjection   string   `yaml:"after_injection" enum:"flag,ask" doc:"With ask, every connection asks once a tool's result has read like a prompt injection."`
}

type modelRules struct {
	Models
	// allow is nil if every model may be used.
	allow []string
	// sources holds, by key, the place that set it.
	sources  map[string]string
	bypass   Decision
	waryAsks bool
}

// Models are the settings of the model proxy.
func (p *Policy) Models() Models { return p.models.Models }

// compileModels takes each setting from the first layer that has it.
func (p *Policy) compileModels(*scope) error {
	var m modelsSpec
	sources := map[string]string{}
	for _, l := range p.layers {
		from := l.Models
		if usd := valueOf(from.BudgetUSD); usd < 0 {
			return l.fail(from.Line, "write an amount such as 5 or 0.50", "budget_usd cannot be %v", usd)
		}
		for key, set := range map[string]bool{
			"allow": from.Allow != nil, "request": from.MaxRequestTokens != nil, "budget": from.BudgetTokens != nil || from.BudgetUSD != nil,
			"bypass": from.Bypass != "", "injection": from.AfterInjection != "",
		} {
			if set && sources[key] == "" {
				sources[key] = l.source(from.Line)
			}
		}
		if m.Allow == nil {
			m.Allow = from.Allow
		}
		m.MaxRequestTokens, m.LogBodies = cmp.Or(m.MaxRequestTokens, from.MaxRequestTokens), cmp.Or(m.LogBodies, from.LogBodies)
		m.BudgetTokens, m.BudgetUSD = cmp.Or(m.BudgetTokens, from.BudgetTokens), cmp.Or(m.BudgetUSD, from.BudgetUSD)
		m.Bypass, m.AfterInjection = cmp.Or(m.Bypass, from.Bypass), cmp.Or(m.AfterInjection, from.AfterInjection)
	}
	p.models = modelRules{
		allow: m.Allow, sources: sources, bypass: cmp.Or(m.Bypass, Audit), waryAsks: m.AfterInjection == "ask",
		Models: Models{
			MaxRequestTokens: int64(valueOf(m.MaxRequestTokens)), BudgetTokens: int64(valueOf(m.BudgetTokens)),
			BudgetUSD: valueOf(m.BudgetUSD), LogBodies: valueOf(m.LogBodies),
		},
	}
	return nil
}

// judgeModel is asked about a limit only once it has been reached.
func (p *Policy) judgeModel(r Request) Verdict {
	m := p.models
	switch {
	case r.Op == OpExceed:
		return Verdict{Decision: Ask, Rule: "max-request-tokens", Source: m.sources["request"],
			Reason: "the request is larger than the policy allows", Instead: "compact the conversation, or raise models.max_request_tokens"}
	case r.Op == OpSpend:
		return Verdict{Decision: Ask, Rule: "budget", Source: m.sources["budget"],
			Reason: "the run's budget does not cover it", Instead: "stop here, or raise the budget under models in the policy"}
	case m.allow == nil || slices.ContainsFunc(m.allow, func(pattern string) bool { return MatchModel(pattern, r.Name) }):
		return Verdict{Decision: Allow, Rule: "models", Source: m.sources["allow"]}
	default:
		return Verdict{Decision: Deny, Rule: "models", Source: m.sources["allow"],
			Reason: "it is not among the models that the policy allows", Instead: fmt.Sprintf("use one of %v", m.allow)}
	}
}

// MatchModel reports whether a model's name fits a pattern in which * is any text.
func MatchModel(pattern, name string) bool {
	parts := strings.Split(strings.ToLower(pattern), "*")
	rest, ok := strings.CutPrefix(strings.ToLower(name), parts[0])
	if !ok || len(parts) == 1 {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}
