// Package event holds the one event type, the feed that readers follow and the
// JSON lines that a run keeps. Start with Event.
package event

import (
	"time"

	"belay/policy"
)

// Version is the format of an event line.
const Version = 1

// Kinds of event that no request leads to.
const (
	KindRun        policy.Kind = "run"
	KindEnv        policy.Kind = "env"
	KindPolicy     policy.Kind = "policy"
	KindCheckpoint policy.Kind = "checkpoint"
	KindLimit      policy.Kind = "limit"
)

// Event is one thing that happened in a run. Its strings may be the agent's
// text: pass them through Printable before they reach a terminal.
type Event struct {
	Version int       `json:"v"`
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Run     string    `json:"run"`

	Kind   policy.Kind `json:"kind"`
	Op     policy.Op   `json:"op"`
	Target string      `json:"target"`
	// Decision is the outcome, so never "ask".
	Decision policy.Decision `json:"decision"`
	Rule     string          `json:"rule"`
	// PID is the process as numbered inside the sandbox, or 0 for belay itself.
	PID int `json:"pid"`

	// Subagent names the child run that it happened in, whose numbering PID then has.
	Subagent string `json:"subagent,omitempty"`
	Process  string `json:"process,omitempty"`
	// Chain is the process's ancestry as command lines, from the agent down to it.
	Chain []string `json:"chain,omitempty"`
	// Program is the file that a command runs, with symlinks resolved.
	Program  string `json:"program,omitempty"`
	Dir      string `json:"dir,omitempty"`
	Source   string `json:"source,omitempty"`
	Category string `json:"category,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Instead  string `json:"instead,omitempty"`
	Detail   string `json:"detail,omitempty"`
	// Approval says how a question ended, or that a grant answered for it.
	Approval string        `json:"approval,omitempty"`
	Factor   policy.Factor `json:"factor,omitempty"`
	// Approver is who answered and from where, and Credential the key or kind of code that they used.
	Approver   string `json:"approver,omitempty"`
	Credential string `json:"credential,omitempty"`
	// Scope is how long an approval lasts, and WaitedMS how long its question waited.
	Scope    string `json:"scope,omitempty"`
	WaitedMS int64  `json:"waited_ms,omitempty"`
	// Quiet marks an expected probe, which the default feed leaves out.
	Quiet bool `json:"quiet,omitempty"`
	// Fixed marks a denial that no grant can lift.
	Fixed bool `json:"fixed,omitempty"`

	// Count is set where the audit log has folded so many events into this one.
	// If their targets differ, LastTarget is the last that is not this one's.
	Count      uint64 `json:"count,omitempty"`
	LastTarget string `json:"last_target,omitempty"`
	// Policy is a digest of the policy's files, at a run's start and after a reload.
	Policy string `json:"policy,omitempty"`

	// Field is the place in a model's request where something was found.
	Field    string    `json:"field,omitempty"`
	Exchange *Exchange `json:"exchange,omitempty"`
	// Body is that of the exchange, where the policy asks for it. Only the logs have it.
	Body string `json:"body,omitempty"`
}

// Times is how many events this one stands for.
func (e Event) Times() uint64 { return max(e.Count, 1) }
