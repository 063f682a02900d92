// Package approval puts questions to a person and remembers the answers that
// last. Start with Queue for the questions and Grants for the answers.
package approval

import (
	"errors"
	"time"

	"belay/policy"
)

// Scope is how long an approval lasts.
type Scope string

// The scopes, shortest first.
const (
	Once    Scope = "once"
	ThisRun Scope = "run"
	Project Scope = "project"
)

// Question is what a person is asked.
type Question struct {
	Request policy.Request
	Verdict policy.Verdict
	// Chain is the process's ancestry as command lines, from the agent down to it.
	Chain []string
	Dir   string
	// Grant is what an answer that outlasts Once will record.
	Grant Grant
}

// Prompt is a question that waits for its answer.
type Prompt struct {
	Question
	ID     uint64
	Factor policy.Factor
	// Challenge is the sum to show for the math factor, such as "17 + 26 =".
	Challenge string
	Deadline  time.Time
	// Waiting counts the identical requests that one answer will settle.
	Waiting int
}

// Answer is a person's reply to a prompt.
type Answer struct {
	Allow bool
	Scope Scope
	// Proof is what the factor asked for: for math, the sum.
	Proof string
	// Message goes to the agent with a denial.
	Message string
}

// The ways in which an answer is not taken.
var (
	// ErrWrongProof leaves the prompt open, with a new challenge.
	ErrWrongProof = errors.New("wrong answer")
	ErrGone       = errors.New("that request is no longer waiting")
)
