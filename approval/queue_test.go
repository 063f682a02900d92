package approval

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"belay/approval/enrol"
	"belay/policy"
)

func newQueue(t *testing.T) (*Queue, *Grants) {
	t.Helper()
	grants, err := OpenGrants(filepath.Join(t.TempDir(), "grants.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return NewQueue(Options{Timeout: time.Minute, HoldBack: 30 * time.Second, Grants: grants, Factors: NewFactors(enrol.In(t.TempDir()), nil, 0)}), grants
}

func question(target string, factor policy.Factor) Question {
	request := policy.Request{Kind: policy.KindFile, Op: policy.OpRead, Path: target}
	verdict := policy.Verdict{Decision: policy.Ask, Rule: "rule", Factor: factor}
	return Question{Request: request, Verdict: verdict, Grant: GrantFor(request, verdict)}
}

// put asks in the background, and returns once the question waits.
func put(ctx context.Context, q *Queue, question Question) <-chan Outcome {
	outcome := make(chan Outcome, 1)
	go func() { outcome <- q.Ask(ctx, question) }()
	synctest.Wait()
	return outcome
}

func only(t *testing.T, q *Queue) Prompt {
	t.Helper()
	prompts, _ := q.Pending()
	if len(prompts) != 1 {
		t.Fatalf("%d prompts wait, want 1", len(prompts))
	}
	return prompts[0]
}

func TestOnlyTheRightSumApproves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, grants := newQueue(t)
		outcome := put(t.Context(), q, question("/a", policy.FactorMath))
		for _, proof := range []string{"", "0", "y", "1000"} {
			if err := q.Answer(only(t, q).ID, Answer{Allow: true, Scope: ThisRun, Proof: proof}); !errors.Is(err, ErrWrongProof) {
				t.Fatalf("%q: %v", proof, err)
			}
		}
		prompt := only(t, q)
		if _, held := grants.Covers(prompt.Grant, policy.FactorMath); held {
			t.Fatal("a wrong answer made a grant")
		}
		var a, b int
		if _, err := fmt.Sscanf(prompt.Challenge, "%d + %d =", &a, &b); err != nil {
			t.Fatal(err)
		}
		if err := q.Answer(prompt.ID, Answer{Allow: true, Scope: ThisRun, Proof: strconv.Itoa(a + b)}); err != nil {
			t.Fatal(err)
		}
		if _, held := grants.Covers(prompt.Grant, policy.FactorMath); !held || (<-outcome).Ending != Approved {
			t.Error("the right answer did not approve and grant")
		}
		if err := q.Answer(prompt.ID, Answer{}); !errors.Is(err, ErrGone) {
			t.Errorf("a second answer: %v", err)
		}
	})
}

func TestAFactorThatCannotBeProvedNeverApproves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, _ := newQueue(t)
		outcome := put(t.Context(), q, question("/a", policy.FactorTOTP))
		if err := q.Answer(only(t, q).ID, Answer{Allow: true, Proof: "000000"}); err == nil {
			t.Error("a code was taken with no app enrolled")
		}
		if got := <-outcome; got.Ending != TimedOut {
			t.Errorf("%+v", got)
		}
	})
}

func TestIdenticalQuestionsMergeAndLeaveOneByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, _ := newQueue(t)
		ctx, leave := context.WithCancel(t.Context())
		first := put(ctx, q, question("/a", policy.FactorConfirm))
		second := put(t.Context(), q, question("/a", policy.FactorConfirm))
		if only(t, q).Waiting != 2 {
			t.Error("the two did not merge")
		}
		leave()
		if got := <-first; got.Ending != Withdrawn || only(t, q).Waiting != 1 {
			t.Errorf("%+v", got)
		}
		if err := q.Answer(only(t, q).ID, Answer{Message: "no"}); err != nil {
			t.Fatal(err)
		}
		if got := <-second; got.Ending != Refused || got.Message != "no" {
			t.Errorf("%+v", got)
		}
	})
}

func TestAFullQueueDeniesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, _ := newQueue(t)
		for i := range MaxPending {
			put(t.Context(), q, question(strconv.Itoa(i), policy.FactorConfirm))
		}
		if got := q.Ask(t.Context(), question("one more", policy.FactorConfirm)); got.Ending != TooMany {
			t.Errorf("%+v", got)
		}
		q.Withdraw(func(Question) bool { return true })
		if prompts, _ := q.Pending(); len(prompts) != 0 {
			t.Errorf("%d still wait", len(prompts))
		}
	})
}
