package approval

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"belay/approval/webauthn"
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
	HeldBack  Ending = "held back"
)

// Outcome is the result of a question.
type Outcome struct {
	Ending  Ending
	Scope   Scope
	Factor  policy.Factor
	Message string
	// By is who answered, and Credential the key or the kind of code that they used.
	By, Credential string
	// Waited is how long the question was open.
	Waited time.Duration
}

// Options say how a queue asks.
type Options struct {
	// Timeout is how long a question waits before it is denied.
	Timeout time.Duration
	// HoldBack is how long a question is not put again after its first denial.
	HoldBack time.Duration
	// Grants takes the answers that last.
	Grants  *Grants
	Factors *Factors
	// Page describes a prompt for the page of a security key.
	Page func(Prompt, Scope) webauthn.Page
}

// Queue holds the questions that wait for a person, oldest first.
type Queue struct {
	options Options

	mu      sync.Mutex
	waiting []*waiter
	denied  map[Grant]denial
	lastID  uint64
	changed chan struct{}
}

type waiter struct {
	Prompt
	sum   int
	timer *time.Timer
	// links are those given out, by the answer that each stands for.
	links map[Answer]string
	// open ends when the outcome is set.
	open    context.Context
	end     context.CancelFunc
	outcome Outcome
}

// NewQueue returns an empty queue.
func NewQueue(options Options) *Queue {
	return &Queue{options: options, denied: map[Grant]denial{}, changed: make(chan struct{})}
}

// Ask waits for the answer to a question, which needs q.Verdict.Factor. It joins
// an identical question that already waits. Ending ctx withdraws it.
func (q *Queue) Ask(ctx context.Context, question Question) Outcome {
	w, refusal := q.join(question)
	if w == nil {
		return refusal
	}
	select {
	case <-w.open.Done():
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
	return Outcome{Ending: Withdrawn, Waited: q.waited(w)}
}

func (q *Queue) join(question Question) (*waiter, Outcome) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if last := q.denied[question.Grant]; time.Now().Before(last.until) && !question.Offered {
		return nil, Outcome{Ending: HeldBack, Message: last.message}
	}
	defer q.announce()
	for _, w := range q.waiting {
		if w.Grant == question.Grant && w.Dir == question.Dir && w.Factor == question.Verdict.Factor &&
			w.Offered == question.Offered && w.Submitter == question.Submitter && w.Request.Arguments == question.Request.Arguments {
			w.Waiting++
			return w, Outcome{}
		}
	}
	if len(q.waiting) >= MaxPending {
		return nil, Outcome{Ending: TooMany}
	}
	q.lastID++
	w := &waiter{links: map[Answer]string{}, Prompt: Prompt{
		Question: question,
		ID:       q.lastID,
		Factor:   question.Verdict.Factor,
		Deadline: time.Now().Add(q.options.Timeout),
		Waiting:  1,
	}}
	w.open, w.end = context.WithCancel(context.Background())
	w.challenge()
	w.timer = time.AfterFunc(q.options.Timeout, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.settle(w, Outcome{Ending: TimedOut})
	})
	q.waiting = append(q.waiting, w)
	return w, Outcome{}
}

// challenge sets a new sum. It proves attention and keeps no secret.
func (w *waiter) challenge() {
	if w.Factor == policy.FactorMath {
		a, b := 11+rand.IntN(39), 11+rand.IntN(39)
		w.Challenge, w.sum = fmt.Sprintf("%d + %d =", a, b), a+b
	}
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

// Withdraw denies the waiting prompts that match, with no word from a person.
func (q *Queue) Withdraw(matches func(Question) bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, w := range slices.Clone(q.waiting) {
		if matches(w.Question) {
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
	outcome.Waited = q.waited(w)
	w.outcome = outcome
	q.remember(w.Question, outcome)
	w.end()
	q.announce()
}

func (q *Queue) announce() {
	close(q.changed)
	q.changed = make(chan struct{})
}

func (q *Queue) waited(w *waiter) time.Duration { return q.options.Timeout - time.Until(w.Deadline) }
