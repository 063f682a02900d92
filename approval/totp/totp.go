// Package totp is the factor of an authenticator app (RFC 6238: SHA-1, six
// digits, 30 s), with its recovery codes. Start with App.
package totp

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/pquerna/otp/hotp"
	otp "github.com/pquerna/otp/totp"

	"belay/approval/enrol"
)

const (
	period = 30
	// maxMisses wrong codes in a row lock the app out for firstLock. Each further one doubles that, up to longestLock.
	maxMisses   = 5
	firstLock   = time.Minute
	longestLock = time.Hour

	recoveryCodes  = 10
	recoveryGroups = 4
)

// The ways in which a code is not taken.
var (
	ErrWrong  = errors.New("wrong code")
	ErrUsed   = errors.New("that code has been used: wait for the next one")
	ErrLocked = errors.New("too many wrong codes")
	errAbsent = errors.New("no authenticator app is enrolled\nhint: run belay auth enroll totp")
)

// Vault keeps secrets, in the keyring where there is one.
type Vault interface {
	Get(name string) (string, error)
	// Set returns as fallback why a file had to take the secret.
	Set(name, value string) (fallback, err error)
	Remove(name string) error
}

// App is the user's authenticator app.
type App struct {
	Store enrol.Store
	// Vault opens the vault as it is now.
	Vault func() (Vault, error)
}

// Offer is a secret that is not yet enrolled.
type Offer struct{ Secret, URL string }

// NewOffer makes a secret, which the app will list under the account's name.
func NewOffer(account string) (Offer, error) {
	key, err := otp.Generate(otp.GenerateOpts{Issuer: "belay", AccountName: account})
	if err != nil {
		return Offer{}, err
	}
	// What is left out is every app's default, and a shorter address is a smaller QR code.
	address, _, _ := strings.Cut(key.URL(), "?")
	return Offer{key.Secret(), address + "?secret=" + key.Secret() + "&issuer=belay"}, nil
}

// stepOf finds the time step of a code, within one step of now.
func stepOf(secret, code string, now time.Time) (step int64, ok bool) {
	for each := now.Unix()/period - 1; each <= now.Unix()/period+1; each++ {
		want, err := hotp.GenerateCode(secret, uint64(each))
		if err == nil && subtle.ConstantTimeCompare([]byte(want), []byte(code)) == 1 {
			step, ok = each, true
		}
	}
	return step, ok
}

// bare is a code without the spaces and hyphens that make it easy to read.
func bare(code string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(code, "-", " ")), "")
}

// Enrolled is the outcome of enrolling.
type Enrolled struct {
	Recovery []string
	// Fallback, if set, says why the secret is in a file and not in the keyring.
	Fallback error
}

// Enrol takes the offer in place of any earlier app, if the code is one of its own.
func (a App) Enrol(offer Offer, code string) (done Enrolled, err error) {
	step, ok := stepOf(offer.Secret, bare(code), time.Now())
	if !ok {
		return done, ErrWrong
	}
	state := &enrol.TOTP{Secret: "totp-" + strings.ToLower(rand.Text()[:10]), Added: time.Now(), LastStep: step}
	for range recoveryCodes {
		code := newRecoveryCode()
		done.Recovery, state.Recovery = append(done.Recovery, code), append(state.Recovery, enrol.Hash(state.Secret+bare(code)))
	}
	vault, err := a.Vault()
	if err != nil {
		return done, err
	}
	if done.Fallback, err = vault.Set(state.Secret, offer.Secret); err != nil {
		return done, err
	}
	return done, a.replace(vault, state)
}

func newRecoveryCode() string {
	groups := make([]string, recoveryGroups)
	for i := range groups {
		n, _ := rand.Int(rand.Reader, big.NewInt(100_000)) // the reader cannot fail
		groups[i] = fmt.Sprintf("%05d", n)
	}
	return strings.Join(groups, "-")
}

// Remove forgets the app, its secret and its recovery codes.
func (a App) Remove() error {
	vault, err := a.Vault()
	if err != nil {
		return err
	}
	return a.replace(vault, nil)
}

func (a App) replace(vault Vault, state *enrol.TOTP) error {
	var old *enrol.TOTP
	err := a.Store.Update(func(e *enrol.Enrolments) error {
		old, e.TOTP = e.TOTP, state
		return nil
	})
	if err == nil && old != nil {
		_ = vault.Remove(old.Secret) // one that a locked keyring keeps opens nothing any more
	}
	return err
}

// Check uses up a code from the app or a recovery code, and says which it was.
// It may wait for the user to unlock the keyring.
func (a App) Check(code string) (credential string, err error) {
	code = bare(code)
	before, err := a.Store.Read()
	if err != nil {
		return "", err
	}
	if before.TOTP == nil {
		return "", errAbsent
	}
	var secret string
	// A recovery code must work when the keyring does not.
	if len(code) == 6 {
		if secret, err = a.secret(before.TOTP.Secret); err != nil {
			return "", err
		}
	}
	var refusal error
	err = a.Store.Update(func(e *enrol.Enrolments) error {
		if e.TOTP == nil || e.TOTP.Secret != before.TOTP.Secret {
			return errAbsent
		}
		credential, refusal = spend(e.TOTP, secret, code, time.Now())
		return nil
	})
	if err != nil {
		return "", err
	}
	return credential, refusal
}

func (a App) secret(name string) (secret string, err error) {
	vault, err := a.Vault()
	if err == nil {
		secret, err = vault.Get(name)
	}
	if err == nil && secret == "" {
		err = errors.New("it is gone")
	}
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return "", fmt.Errorf("cannot read the app's secret: %s\nhint: unlock the keyring, or give a recovery code", cause)
	}
	return secret, nil
}

func spend(state *enrol.TOTP, secret, code string, now time.Time) (credential string, err error) {
	locked := func() error {
		return fmt.Errorf("%w: try again in %s", ErrLocked, state.LockedUntil.Sub(now).Round(time.Second))
	}
	if now.Before(state.LockedUntil) {
		return "", locked()
	}
	if i := slices.Index(state.Recovery, enrol.Hash(state.Secret+code)); i >= 0 {
		state.Recovery, state.Misses = slices.Delete(state.Recovery, i, i+1), 0
		return "recovery code", nil
	}
	if step, ok := stepOf(secret, code, now); ok && secret != "" {
		if step <= state.LastStep {
			return "", ErrUsed
		}
		state.LastStep, state.Misses = step, 0
		return "app", nil
	}
	if state.Misses++; state.Misses < maxMisses {
		return "", ErrWrong
	}
	state.LockedUntil = now.Add(min(firstLock<<min(state.Misses-maxMisses, 10), longestLock))
	return "", locked()
}
