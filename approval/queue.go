package approval

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"belay/policy"
)

// MaxPending is how many distinct questions may wait; one more is denied at once.
const MaxPending = 1000

// Ending is how a question ended.
type Ending string

// The endings. Only Approved lets the act go ahead.
const (
	Approved  Ending = "approved"
	Refused   Ending = "refused"
	TimedOut  Ending = "timed out"
	Withdrawn Ending = "withdrawn"
	TooMany   Ending = "too many questions"
)

// Outcome is the result of a question.
type Outcome struct {
	Ending  Ending
	Scope   Scope
	Factor  policy.Factor
	Message string
}

// Queue holds the questions that wait for a person, oldest first.
type Queue struct {
	timeout time.Duration
	grants  *Grants

	mu      sync.Mutex
	waiting []*waiter
	lastID  uint64
	changed chan struct{}
}

type waiter struct {
	Prompt
	sum     int
	timer   *time.Timer
	done    chan struct{}
	outcome Outcome
}

// NewQueue returns a queue whose questions are denied after timeout, and whose
// lasting answers go to grants.
func NewQueue(timeout time.Duration, grants *Grants) *Queue {
	return &Queue{timeout: timeout, grants: grants, changed: make(chan struct{})}
}

// Ask waits for the answer to a question, which needs q.Verdict.Factor. It joins
// an identical question that already waits. Ending ctx withdraws it.
func (q *Queue) Ask(ctx context.Context, question Question) Outcome {
	w := q.join(question)
	if w == nil {
		return Outcome{Ending: TooMany}
	}
	select {
	case <-w.done:
		return w.outcome
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	w.Waiting--
	if w.Waiting == 0 {
		q.settle(w, Outcome{Ending: Withdrawn})
	}
	q.announce()
	return Outcome{Ending: Withdrawn}
}

func (q *Queue) join(question Question) *waiter {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.announce()
	for _, w := range q.waiting {
		if w.Grant == question.Grant && w.Dir == question.Dir {
			w.Waiting++
			return w
		}
	}
	if len(q.waiting) >= MaxPending {
		return nil
	}
	q.lastID++
	w := &waiter{done: make(chan struct{}), Prompt: Prompt{
		Question: question,
		ID:       q.lastID,
		Factor:   question.Verdict.Factor,
		Deadline: time.Now().Add(q.timeout),
		Waiting:  1,
	}}
	w.challenge()
	w.timer = time.AfterFunc(q.timeout, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.settle(w, Outcome{Ending: TimedOut})
	})
	q.waiting = append(q.waiting, w)
	return w
}

// challenge sets a new sum. It proves attention and keeps no secret.
func (w *waiter) challenge() {
	if w.Factor == policy.FactorMath {
		a, b := 11+rand.IntN(39), 11+rand.IntN(39)
		w.Challenge, w.sum = fmt.Sprintf("%d + %d =", a, b), a+b
	}
}

func (w *waiter) accepts(proof string) bool {
	if w.Factor == policy.FactorMath {
		return strings.TrimSpace(proof) == strconv.Itoa(w.sum)
	}
	return w.Factor == policy.FactorConfirm
}

// Pending returns the waiting prompts, and a channel that closes when they change.
func (q *Queue) Pending() ([]Prompt, <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	prompts := make([]Prompt, len(q.waiting))
	for i, w := range q.waiting {
		prompts[i] = w.Prompt
	}
	return prompts, q.changed
}

// Answer settles a prompt. The first answer wins.
func (q *Queue) Answer(id uint64, a Answer) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.waiting, func(w *waiter) bool { return w.ID == id })
	if i < 0 {
		return ErrGone
	}
	w := q.waiting[i]
	if !a.Allow {
		q.settle(w, Outcome{Ending: Refused, Message: a.Message})
		return nil
	}
	if !w.accepts(a.Proof) {
		w.challenge()
		q.announce()
		return ErrWrongProof
	}
	if err := q.grants.Add(w.Grant, a.Scope); err != nil {
		return err
	}
	q.settle(w, Outcome{Ending: Approved, Scope: a.Scope, Factor: w.Factor})
	return nil
}

// Withdraw denies the waiting prompts of one kind.
func (q *Queue) Withdraw(kind policy.Kind) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, w := range slices.Clone(q.waiting) {
		if w.Request.Kind == kind {
			q.settle(w, Outcome{Ending: Withdrawn})
		}
	}
}

func (q *Queue) settle(w *waiter, outcome Outcome) {
	i := slices.Index(q.waiting, w)
	if i < 0 {
		return
	}
	q.waiting = slices.Delete(q.waiting, i, i+1)
	w.timer.Stop()
	w.outcome = outcome
	close(w.done)
	q.announce()
}

func (q *Queue) announce() {
	close(q.changed)
	q.changed = make(chan struct{})
}

// CanProve reports whether a prompt can be answered with the factor. Unnamed, it
// is one of the two that need no enrolment.
func CanProve(factor policy.Factor) bool {
	return factor == "" || factor == policy.FactorConfirm || factor == policy.FactorMath
}
