package approval

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"belay/policy"
)

func TestADeniedQuestionIsHeldBackForLongerEachTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, _ := newQueue(t)
		nag := question("/a", policy.FactorConfirm)
		answer := func(question Question, a Answer) Outcome {
			t.Helper()
			outcome := put(t.Context(), q, question)
			time.Sleep(3 * time.Second)
			if err := q.Answer(only(t, q).ID, a); err != nil {
				t.Fatal(err)
			}
			return <-outcome
		}
		heldFor := func(seconds int) {
			t.Helper()
			time.Sleep(time.Duration(seconds)*time.Second - time.Millisecond)
			if got := q.Ask(t.Context(), nag); got.Ending != HeldBack {
				t.Fatalf("just before %d s: %+v", seconds, got)
			}
			time.Sleep(time.Millisecond)
		}
		for _, seconds := range []int{30, 60, 120, 240, 480, 960, 960} {
			if got := answer(nag, Answer{By: "ann"}); got.By != "ann" || got.Waited != 3*time.Second {
				t.Errorf("%+v", got)
			}
			heldFor(seconds)
		}

		// Neither another question nor the user's own offer is held back, and an approval starts the count anew.
		answer(nag, Answer{})
		answer(question("/b", policy.FactorConfirm), Answer{Allow: true})
		offer := nag
		offer.Offered = true
		answer(offer, Answer{Allow: true})
		answer(offer, Answer{})
		if got := q.Ask(t.Context(), nag); got.Ending != TimedOut {
			t.Fatalf("%+v", got)
		}
		heldFor(30)
		answer(nag, Answer{Allow: true})
	})
}

func TestAWeakerPromptDoesNotAnswerForAStrongerOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, _ := newQueue(t)
		weak := put(t.Context(), q, question("/a", policy.FactorConfirm))
		id := only(t, q).ID
		strong := put(t.Context(), q, question("/a", policy.FactorMath))
		if err := q.Answer(id, Answer{Allow: true}); err != nil {
			t.Fatal(err)
		}
		if first, second := <-weak, <-strong; first.Ending != Approved || second.Ending != TimedOut {
			t.Errorf("%+v, %+v", first, second)
		}
	})
}

func TestAGrantCoversNoRuleThatNeedsMore(t *testing.T) {
	factors := []policy.Factor{policy.FactorConfirm, policy.FactorMath, policy.FactorTOTP, policy.FactorWebAuthn}
	grant := question("/a", "").Grant
	for _, scope := range []Scope{ThisRun, Project} {
		_, grants := newQueue(t)
		for i, made := range factors {
			if err := grants.Add(Held{grant, made, scope}); err != nil {
				t.Fatal(err)
			}
			for j, need := range factors {
				if _, ok := grants.Covers(grant, need); ok != (j <= i) {
					t.Errorf("%s: made by %s, covers %s: %t", scope, made, need, ok)
				}
			}
		}
		if all := grants.List(); len(all) != 1 {
			t.Errorf("%v", all)
		}
	}
}

func TestRunsShareTheGrantsFile(t *testing.T) {
	_, watcher := newQueue(t)
	var adding sync.WaitGroup
	for i := range 8 {
		adding.Go(func() {
			other, err := OpenGrants(watcher.path)
			if err = errors.Join(err, other.Add(Held{question(strconv.Itoa(i), "").Grant, policy.FactorMath, Project})); err != nil {
				t.Error(err)
			}
		})
	}
	adding.Wait()
	all := watcher.List()
	if len(all) != 8 {
		t.Fatalf("%d of 8 grants were kept", len(all))
	}
	other, _ := OpenGrants(watcher.path)
	if _, err := other.Revoke(all[0].ID()); err != nil {
		t.Fatal(err)
	}
	if _, err := other.Revoke(all[0].ID()); !errors.Is(err, ErrNoGrant) {
		t.Error(err)
	}
	if _, ok := watcher.Covers(all[0].Grant, ""); ok || len(watcher.List()) != 7 {
		t.Errorf("after a revocation: %v", watcher.List())
	}
	if err := os.WriteFile(watcher.path, []byte("]"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, ok := watcher.Covers(all[1].Grant, ""); ok || watcher.Add(all[1]) == nil {
		t.Error("a broken file still grants, or was overwritten")
	}
}
