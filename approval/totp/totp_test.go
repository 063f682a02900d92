package totp

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	otp "github.com/pquerna/otp/totp"

	"belay/approval/enrol"
)

type vault map[string]string

func (v vault) Get(name string) (string, error)            { return v[name], nil }
func (v vault) Set(name, value string) (fallback, _ error) { v[name] = value; return nil, nil }
func (v vault) Remove(name string) error                   { delete(v, name); return nil }

type phone struct {
	App
	t        *testing.T
	vault    vault
	offer    Offer
	recovery []string
}

// code is the one that the phone shows that many steps from now.
func (p *phone) code(steps int) string {
	code, _ := otp.GenerateCode(p.offer.Secret, time.Now().Add(time.Duration(steps)*period*time.Second))
	return code
}

func (p *phone) want(code string, want error) {
	p.t.Helper()
	if _, err := p.Check(code); !errors.Is(err, want) {
		p.t.Fatalf("%q: got %v, want %v", code, err, want)
	}
}

// withPhone enrols a fixed secret under a clock that the test moves.
func withPhone(t *testing.T, test func(*phone)) {
	synctest.Test(t, func(t *testing.T) {
		p := &phone{t: t, vault: vault{}, offer: Offer{Secret: "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"}}
		p.App = App{enrol.In(t.TempDir()), func() (Vault, error) { return p.vault, nil }}
		if _, err := p.Enrol(p.offer, p.code(2)); !errors.Is(err, ErrWrong) || len(p.vault) > 0 {
			t.Fatalf("enrolling with a wrong code: %v", err)
		}
		done, err := p.Enrol(p.offer, p.code(0))
		if err != nil {
			t.Fatal(err)
		}
		p.recovery = done.Recovery
		test(p)
	})
}

func TestTheRFCsVector(t *testing.T) {
	if step, ok := stepOf("GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ", "081804", time.Unix(1111111109, 0)); !ok || step != 0x23523EC {
		t.Error(step, ok)
	}
}

func TestEachCodeWorksOnceWithinOneStep(t *testing.T) {
	withPhone(t, func(p *phone) {
		p.want(p.code(0), ErrUsed)
		time.Sleep(time.Hour)
		p.want(p.code(-2), ErrWrong)
		p.want(p.code(2), ErrWrong)
		for _, steps := range []int{-1, 0, 1} {
			p.want(p.code(steps)[:3]+" "+p.code(steps)[3:], nil)
			p.want(p.code(steps), ErrUsed)
		}
		p.want(p.code(0), ErrUsed)
	})
}

func TestOfManyRunsOneGetsTheCode(t *testing.T) {
	withPhone(t, func(p *phone) {
		var taken atomic.Int32
		var runs sync.WaitGroup
		for range 8 {
			runs.Go(func() {
				if _, err := p.Check(p.code(1)); err == nil {
					taken.Add(1)
				}
			})
		}
		if runs.Wait(); taken.Load() != 1 {
			p.t.Errorf("the code worked %d times", taken.Load())
		}
	})
}

func TestMissesLockOut(t *testing.T) {
	withPhone(t, func(p *phone) {
		for range maxMisses - 1 {
			p.want("000000", ErrWrong)
		}
		for _, minutes := range []int{1, 2, 4, 8, 16, 32, 60, 60} {
			p.want("000000", ErrLocked)
			time.Sleep(time.Duration(minutes)*time.Minute - time.Second)
			p.want(p.code(0), ErrLocked)
			p.want(p.recovery[0], ErrLocked)
			time.Sleep(time.Second)
		}
		p.want(p.code(0), nil)
		p.want("000000", ErrWrong)
	})
}

func TestRecoveryCodesWorkOnceAndWithoutTheKeyring(t *testing.T) {
	withPhone(t, func(p *phone) {
		stored, err := os.ReadFile(filepath.Join(p.Store.Dir, "enrolments.json"))
		if text := string(stored); err != nil || strings.Contains(text, p.offer.Secret) || strings.Contains(bare(text), bare(p.recovery[0])) {
			p.t.Errorf("%v: %s", err, stored)
		}
		clear(p.vault)
		// The code of an empty secret is no secret.
		empty, _ := otp.GenerateCode("", time.Now().Add(period*time.Second))
		if _, err := p.Check(empty); err == nil || !strings.Contains(err.Error(), "recovery code") {
			p.t.Errorf("with the secret gone: %v", err)
		}
		for _, code := range p.recovery {
			p.want(bare(code), nil)
			p.want(code, ErrWrong)
		}
	})
}

func TestANewAppOrNoneEndsTheOld(t *testing.T) {
	withPhone(t, func(p *phone) {
		old := p.code(1)
		p.offer.Secret = "MFRGGZDFMZTWQ2LKMFRGGZDFMZTWQ2LK"
		if _, err := p.Enrol(p.offer, p.code(0)); err != nil || len(p.vault) != 1 {
			p.t.Fatal(err, p.vault)
		}
		p.want(old, ErrWrong)
		p.want(p.recovery[0], ErrWrong)
		if err := p.Remove(); err != nil || len(p.vault) != 0 {
			p.t.Fatal(err, p.vault)
		}
		p.want(p.code(1), errAbsent)
	})
}
