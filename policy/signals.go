package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

type signalSpec struct {
	ruleSpec `yaml:",inline"`
	Signals  []signalName `yaml:"signals" doc:"Signals by name or number. Left out: all."`
	Targets  []Reach      `yaml:"targets" enum:"self,children,descendants,run,external,system" doc:"Whom the signal is aimed at. Left out: any process of the run."`
	Decision Decision     `yaml:"decision" enum:"allow,audit,ask,deny,redirect" doc:"What happens to a signal that matches."`
	To       signalName   `yaml:"to" doc:"The signal that redirect sends in its place. Left out: SIGTERM."`
}

// linuxSignals are numbered from 1. A policy means the same on whichever system it is read.
const linuxSignals = `SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE SIGALRM SIGTERM
	SIGSTKFLT SIGCHLD SIGCONT SIGSTOP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGWINCH SIGIO SIGPWR SIGSYS`

// signalName is a signal as requests name it.
type signalName string

func (s *signalName) UnmarshalText(text []byte) error {
	name := "SIG" + strings.TrimPrefix(strings.ToUpper(string(text)), "SIG")
	names := strings.Fields(linuxSignals)
	if number, err := strconv.Atoi(string(text)); err == nil && number > 0 && number <= len(names) {
		name = names[number-1]
	}
	switch {
	case !slices.Contains(names, name):
		return fmt.Errorf("%q is not a signal that a rule can name\nhint: write a name such as SIGKILL, or its number", text)
	case name == "SIGURG":
		return fmt.Errorf("%s is never judged, since Go programs send it all the time\nhint: remove it", name)
	default:
		*s = signalName(name)
		return nil
	}
}

type signalRule struct {
	signals []signalName
	targets []Reach
	verdict Verdict
}

var beyondRun = Verdict{Decision: Deny, Rule: "outside-the-run", Fixed: true, Reason: "processes outside the run cannot be reached"}

func (p *Policy) compileSignals(*scope) error {
	for _, l := range p.layers {
		for _, spec := range l.Signals {
			v, err := l.verdict(decidedSpec{spec.ruleSpec, spec.Decision})
			if err != nil {
				return err
			}
			if spec.Decision == "redirect" {
				v.Decision, v.Redirect = Audit, "SIGTERM"
				if spec.To != "" {
					v.Redirect = string(spec.To)
				}
			} else if spec.To != "" {
				return l.fail(spec.Line, "write decision: redirect", "to is for rules that redirect")
			}
			p.addSignalRule(l, signalRule{spec.Signals, reachOf(spec.Targets), v})
		}
	}
	return nil
}

// reachOf spells targets out: the run takes in descendants, and they take in children.
func reachOf(targets []Reach) []Reach {
	if targets == nil || slices.Contains(targets, ReachRun) {
		return append(slices.Clone(targets), ReachSelf, ReachChildren, ReachDescendants, ReachRun)
	}
	if slices.Contains(targets, ReachDescendants) {
		return append(slices.Clone(targets), ReachChildren)
	}
	return targets
}

func (p *Policy) addSignalRule(l *layer, rule signalRule) {
	if rule.verdict.Decision != Deny && slices.ContainsFunc(rule.targets, isBeyondRun) {
		p.warn(rule.verdict.Source, "external and system can never be allowed: %s", beyondRun.Reason)
	}
	for _, earlier := range p.signals {
		if !l.builtin && (earlier.signals == nil || rule.signals != nil && subset(rule.signals, earlier.signals)) && subset(rule.targets, earlier.targets) {
			p.warnOfOrder(rule.verdict, earlier.verdict)
		}
	}
	p.signals = append(p.signals, rule)
}

func (p *Policy) warnOfOrder(later, earlier Verdict) {
	p.warn(later.Source, "the rule can never match: rule %q at %s comes first", earlier.Rule, earlier.Source)
}

func subset[T comparable](part, whole []T) bool {
	return !slices.ContainsFunc(part, func(each T) bool { return !slices.Contains(whole, each) })
}

func isBeyondRun(reach Reach) bool { return reach == ReachExternal || reach == ReachSystem }

func (p *Policy) judgeSignal(signal string, reach Reach) Verdict {
	v := noMatch
	for _, rule := range p.signals {
		if (rule.signals == nil || slices.Contains(rule.signals, signalName(signal))) && slices.Contains(rule.targets, reach) {
			v = rule.verdict
			break
		}
	}
	if !isBeyondRun(reach) {
		return v
	}
	if v.Decision != Deny || v.Source == "" {
		return beyondRun
	}
	v.Fixed = true
	return v
}
