package approval

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"belay/approval/enrol"
	"belay/approval/totp"
	"belay/approval/webauthn"
	"belay/policy"
)

// Factors are the user's means of proving the two strong factors.
type Factors struct {
	Store enrol.Store
	App   totp.App
	Keys  webauthn.Server
}

// NewFactors reads nothing yet. port is the one that the page of a security key prefers.
func NewFactors(store enrol.Store, vault func() (totp.Vault, error), port uint16) *Factors {
	return &Factors{Store: store, App: totp.App{Store: store, Vault: vault}, Keys: webauthn.Server{Store: store, Port: port}}
}

// Check returns an error if the factor cannot be proved now.
func (f *Factors) Check(factor policy.Factor) error {
	if factor.Strength() < policy.FactorTOTP.Strength() {
		return nil
	}
	enrolled, err := f.Store.Read()
	if err == nil && !enrolled.Has(factor) {
		err = fmt.Errorf("%s is not enrolled\nhint: run belay auth enroll %[1]s", factor)
	}
	return err
}

// Local names the user who answers from a place on this machine, such as the screen.
func Local(place string) string { return fmt.Sprintf("%s:uid %d", place, os.Getuid()) }

// Answer settles a prompt. The first answer wins. To allow one that needs a
// security key it returns a *TouchNeeded, and with a code it may wait for the keyring.
func (q *Queue) Answer(id uint64, a Answer) error {
	a.Scope = cmp.Or(a.Scope, Once)
	if err := a.Scope.Check(); err != nil {
		return err
	}
	var factor policy.Factor
	err := q.with(id, func(w *waiter) error {
		switch {
		case !a.Allow:
			q.settle(w, Outcome{Ending: Refused, Message: a.Message, By: a.By})
			return nil
		case w.Factor == policy.FactorConfirm, w.Factor == policy.FactorMath && strings.TrimSpace(a.Proof) == strconv.Itoa(w.sum):
			return q.approve(w, a, "")
		case w.Factor == policy.FactorWebAuthn:
			return q.link(w, Answer{Scope: a.Scope, By: a.By})
		case w.Factor == policy.FactorTOTP && a.Proof != "":
			factor = w.Factor
			return nil
		}
		w.challenge()
		q.announce()
		return ErrWrongProof
	})
	if factor != policy.FactorTOTP {
		return err
	}
	credential, err := q.options.Factors.App.Check(a.Proof)
	if err != nil {
		return err
	}
	return q.with(id, func(w *waiter) error { return q.approve(w, a, credential) })
}

// Link is where a security key allows a prompt, in the name of by. It gives no answer itself.
func (q *Queue) Link(id uint64, scope Scope, by string) (link string, err error) {
	err = q.with(id, func(w *waiter) error { return q.link(w, Answer{Scope: scope, By: by}) })
	if touch, ok := errors.AsType[*TouchNeeded](err); ok {
		return touch.Link, nil
	}
	return "", err
}

// IsWrongProof reports whether Answer's error says that the factor was not proved.
func IsWrongProof(err error) bool {
	return errors.Is(err, ErrWrongProof) || errors.Is(err, totp.ErrWrong) || errors.Is(err, totp.ErrUsed) || errors.Is(err, totp.ErrLocked)
}

// with calls do under the lock, if the prompt still waits.
func (q *Queue) with(id uint64, do func(*waiter) error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.waiting, func(w *waiter) bool { return w.ID == id })
	if i < 0 {
		return ErrGone
	}
	return do(q.waiting[i])
}

func (q *Queue) approve(w *waiter, a Answer, credential string) error {
	if err := q.options.Grants.Add(Held{w.Grant, w.Factor, a.Scope}); err != nil {
		return err
	}
	q.settle(w, Outcome{Ending: Approved, Scope: a.Scope, Factor: w.Factor, By: a.By, Credential: credential})
	return nil
}

// link opens a page that gives the answer when a key is touched.
func (q *Queue) link(w *waiter, a Answer) error {
	if w.links[a] == "" {
		link, err := q.options.Factors.Keys.Open(w.open, webauthn.Ceremony{
			Page:   q.options.Page(w.Prompt, a.Scope),
			Done:   func(key string) error { return q.with(w.ID, func(w *waiter) error { return q.approve(w, a, key) }) },
			Refuse: func() error { return q.Answer(w.ID, a) },
		})
		if err != nil {
			return err
		}
		w.links[a] = link
	}
	return &TouchNeeded{w.links[a], w}
}
