// Package approval puts questions to a person and remembers the answers that
// last. Start with Queue for the questions and Grants for the answers.
package approval

import (
	"context"
	"errors"
	"fmt"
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

// Check refuses an unknown scope.
func (s Scope) Check() error {
	if s != Once && s != ThisRun && s != Project {
		return fmt.Errorf("unknown scope %q\nhint: use once, run or project", s)
	}
	return nil
}

// Question is what a person is asked.
type Question struct {
	Request policy.Request
	Verdict policy.Verdict
	// Chain is the process's ancestry as command lines, from the agent down to it.
	Chain []string
	Dir   string
	// Grant is what an answer that outlasts Once will record.
	Grant Grant
	// Offered marks a question that the user has put to themselves. It is never held back.
	Offered bool
	// Submitter is the caller of the API who asks, if it is not the sandbox.
	Submitter string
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
	// Proof is what the factor asked for: the sum, or a code.
	Proof string
	// Message goes to the agent with a denial.
	Message string
	// By is who answers, and from where.
	By string
}

// TouchNeeded is the reply to an answer that only a security key can give.
// Touching one on the page at Link gives that answer.
type TouchNeeded struct {
	Link string
	w    *waiter
}

// Wait returns how the question ended, by whichever answer.
func (t *TouchNeeded) Wait(ctx context.Context) Outcome {
	select {
	case <-t.w.open.Done():
	case <-ctx.Done():
	}
	if t.w.open.Err() == nil {
		return Outcome{Ending: Withdrawn}
	}
	return t.w.outcome
}

func (t *TouchNeeded) Error() string { return "touch your security key at " + t.Link }

// The ways in which an answer is not taken.
var (
	// ErrWrongProof leaves the prompt open. A sum is replaced by a new one.
	ErrWrongProof = errors.New("wrong answer")
	ErrGone       = errors.New("that request is no longer waiting")
	ErrOwnRequest = errors.New("nobody may approve a request of their own")
)
