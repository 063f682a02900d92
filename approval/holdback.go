package approval

import (
	"maps"
	"time"
)

// holdBackDoublings bounds how often the time that a question is held back doubles.
const holdBackDoublings = 5

// denial is what is remembered of a question that a person did not approve.
type denial struct {
	times   int
	until   time.Time
	message string
}

// remember holds a denied question back, for twice as long each time, so that
// asking again and again wears nobody down. An approval wipes the slate.
func (q *Queue) remember(question Question, outcome Outcome) {
	switch {
	case outcome.Ending == Approved:
		delete(q.denied, question.Grant)
	case question.Offered:
	case outcome.Ending == Refused || outcome.Ending == TimedOut:
		now := time.Now()
		if len(q.denied) >= MaxPending {
			maps.DeleteFunc(q.denied, func(_ Grant, d denial) bool { return now.After(d.until) })
		}
		times := q.denied[question.Grant].times
		q.denied[question.Grant] = denial{times + 1, now.Add(q.options.HoldBack << min(times, holdBackDoublings)), outcome.Message}
	}
}
