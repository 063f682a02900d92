// Package prompt shows the questions that wait for a person, and tells an answer
// from typing that was meant for the agent. Start with Model.
//
// Three rules keep typing from approving, and from getting lost. A prompt takes
// the keyboard only after Pause with no key, counted at the earliest from when
// it appeared. Allowing needs a proof and then Enter, never one key. And until
// then its keys are only held: one that can be no part of an answer shows that
// all were typed for the agent, which gets them in order.
package prompt

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"belay/approval"
	"belay/policy"
	"belay/tui/keys"
	"belay/tui/widget"
	"belay/tui/words"
)

const (
	// Pause is how long typing must rest before a prompt takes the keyboard.
	Pause = 500 * time.Millisecond
	// settle is how long "y" and Enter wait for more. Where a terminal does not
	// bracket pastes, more shows that they were a paste's first line.
	settle = 60 * time.Millisecond
	// maxDigits is the longest sum, and maxCode the longest recovery code with its hyphens.
	maxDigits = 6
	maxCode   = 23
	// secretDigits is how much of a code shows that it is one, which the agent must never get.
	secretDigits = 4
)

// Result is what the caller must do after a call.
type Result struct {
	// Pass is input that belongs to whatever had the keyboard before the prompt.
	Pass []tea.Msg
	// Answer, if set, settles the prompt with this ID.
	Answer *approval.Answer
	ID     uint64
}

// Model is the prompt in view and the queue behind it. It keeps no clock: give
// each call the time, and call Tick at the time that Wake names.
type Model struct {
	Places words.Places
	// GrantsFile is where an answer of "always" is written.
	GrantsFile string
	// Offer is a grant that the user has asked to make. Its prompt goes first.
	Offer approval.Grant
	// Clipboard is the text that a clipboard prompt is about.
	Clipboard string
	// KeyLink returns the link at which a security key allows a prompt for a scope.
	KeyLink func(id uint64, scope approval.Scope) (string, error)

	queue []approval.Prompt
	shown approval.Prompt
	// quietSince is the later of the last key and the prompt's appearance.
	quietSince time.Time
	armed      bool
	entry
	page  widget.Page
	body  body
	spans []span
}

// entry is the answer so far.
type entry struct {
	choice  int
	proof   string
	message widget.Field
	held    []tea.Msg
	note    string
	// secret is set once the proof is plainly a code.
	secret bool
	// due is when a confirmation that has been entered counts.
	due time.Time
}

// Open reports whether a prompt waits.
func (m *Model) Open() bool { return len(m.queue) > 0 }

// Armed reports whether the prompt has the keyboard.
func (m *Model) Armed() bool { return m.armed }

// Shown is the prompt in view.
func (m *Model) Shown() approval.Prompt { return m.shown }

// Waiting is how many prompts there are.
func (m *Model) Waiting() int { return len(m.queue) }

// Offered reports whether the prompt in view is that of Offer.
func (m *Model) Offered() bool { return m.Open() && m.isOffer(m.shown) }

func (m *Model) isOffer(p approval.Prompt) bool {
	return m.Offer != approval.Grant{} && p.Grant == m.Offer
}

// Set replaces the queue. The prompt in view stays for as long as it waits, so
// that an answer never lands on a question that slid into its place.
func (m *Model) Set(queue []approval.Prompt, now time.Time) Result {
	m.queue = queue
	i := slices.IndexFunc(queue, m.isOffer)
	if i < 0 {
		i = m.position()
	}
	if i >= 0 && queue[i].ID == m.shown.ID {
		m.shown = queue[i]
		return Result{}
	}
	var next approval.Prompt
	if len(queue) > 0 {
		next = queue[max(i, 0)]
	}
	return m.show(next, now)
}

func (m *Model) position() int {
	return slices.IndexFunc(m.queue, func(p approval.Prompt) bool { return p.ID == m.shown.ID })
}

func (m *Model) show(p approval.Prompt, now time.Time) Result {
	if m.proof == "" {
		m.held = nil // they only moved about in this prompt
	}
	result := m.Release(now)
	m.shown, m.page, m.body = p, widget.Page{}, body{}
	return result
}

// Release gives up the keyboard and the keys held, until the next pause.
func (m *Model) Release(now time.Time) Result {
	result := Result{Pass: m.held}
	m.entry, m.armed, m.quietSince = entry{}, false, now
	return result
}

// Wake is when Tick is next needed: to take the keyboard, to let a confirmation
// count, or to move the countdown.
func (m *Model) Wake(now time.Time) time.Time {
	wake := now.Add(max(0, m.shown.Deadline.Sub(now))%time.Second + 10*time.Millisecond)
	for _, t := range []time.Time{m.due, m.armsAt()} {
		if !t.IsZero() && t.Before(wake) {
			wake = t
		}
	}
	return wake
}

func (m *Model) armsAt() time.Time {
	if m.armed {
		return time.Time{}
	}
	return m.quietSince.Add(Pause)
}

// Tick lets time pass.
func (m *Model) Tick(now time.Time) Result {
	m.armed = m.Open() && !now.Before(m.armsAt())
	if !m.due.IsZero() && !now.Before(m.due) {
		return m.answer(approval.Answer{Allow: true, Scope: m.chosen().scope})
	}
	return Result{}
}

// Refused says why the last answer was not taken.
func (m *Model) Refused(why string) { m.note = why }

// Input takes a key press or a paste while a prompt is open.
func (m *Model) Input(msg tea.Msg, now time.Time) Result {
	press, isKey := msg.(tea.KeyPressMsg)
	action := keys.None
	if isKey {
		action = keys.Prompt.Find(press)
	}
	// The user opened an offer, so Esc may close it at once.
	if action == keys.Back && m.due.IsZero() && (m.armed || m.Offered()) {
		return m.answer(approval.Answer{})
	}
	if m.armed && m.due.IsZero() {
		switch {
		case action == keys.Submit:
			return m.submit(msg, now)
		case action == keys.NextPrompt && len(m.queue) > 1 && !m.Offered():
			m.held = nil
			return m.show(m.queue[(m.position()+1)%len(m.queue)], now)
		case m.page.Overflows() && m.page.Move(action):
			return Result{}
		case m.choose(action), m.page.Move(action), m.edit(msg):
			m.held, m.note = append(m.held, msg), ""
			if m.secret = m.secret || m.shown.Factor == policy.FactorTOTP && len(m.proof) >= secretDigits; m.secret || m.chosen().message {
				m.held = nil // deliberate keys lead here, and neither a message nor a code is for the pane
			}
			return Result{}
		}
	}
	if m.secret && m.proof != "" {
		return Result{} // a slip in the middle of a code must not hand the rest of it to the agent
	}
	m.held = append(m.held, msg)
	result := m.Release(now)
	if m.Offered() {
		return Result{}
	}
	return result
}

func (m *Model) choose(action keys.Action) bool {
	switch action {
	case keys.Next:
		m.choice = (m.choice + 1) % len(m.choices())
	case keys.Previous:
		m.choice = max(0, m.choice-1)
	default:
		return false
	}
	return true
}

func (m *Model) edit(msg tea.Msg) bool {
	if m.chosen().message {
		m.message.Edit(msg)
		press, isKey := msg.(tea.KeyPressMsg)
		return !isKey || press.Text != "" || keys.Field.Find(press) != keys.None
	}
	press, isKey := msg.(tea.KeyPressMsg)
	paste, isPaste := msg.(tea.PasteMsg)
	switch {
	case m.chosen().scope == "" || m.shown.Factor == policy.FactorWebAuthn:
		return false
	case isPaste && m.shown.Factor == policy.FactorTOTP:
		return m.addToCode(strings.TrimSpace(paste.Content))
	case !isKey:
		return false
	case keys.Field.Find(press) == keys.DeleteLeft && m.proof != "":
		m.proof = m.proof[:len(m.proof)-1]
		return true
	case len(press.Text) != 1:
		return false
	case m.shown.Factor == policy.FactorTOTP:
		return m.addToCode(press.Text)
	case m.shown.Factor == policy.FactorConfirm:
		// Only the one letter: "yes" is what people type to an agent.
		typed := m.proof + strings.ToLower(press.Text)
		if typed != "y" && typed != "n" {
			return false
		}
		m.proof = typed
		return true
	case press.Text >= "0" && press.Text <= "9" && len(m.proof) < maxDigits:
		m.proof += press.Text
		return true
	}
	return false
}

// addToCode takes digits, and the spaces and hyphens that group them.
func (m *Model) addToCode(text string) bool {
	code := m.proof + text
	if text == "" || len(code) > maxCode || strings.Trim(code, "0123456789- ") != "" || code[0] < '0' {
		return false
	}
	m.proof = code
	return true
}

func (m *Model) submit(enter tea.Msg, now time.Time) Result {
	chosen := m.chosen()
	switch {
	case chosen.message:
		return m.answer(approval.Answer{Message: strings.TrimSpace(m.message.Text)})
	case chosen.scope == "" || m.proof == "n":
		return m.answer(approval.Answer{})
	case m.proof == "" && m.shown.Factor != policy.FactorWebAuthn:
		m.note = "Enter alone allows nothing."
		return Result{}
	case m.shown.Factor == policy.FactorConfirm:
		m.held, m.due = append(m.held, enter), now.Add(settle)
		return Result{}
	}
	return m.answer(approval.Answer{Allow: true, Scope: chosen.scope, Proof: m.proof})
}

func (m *Model) answer(a approval.Answer) Result {
	m.entry = entry{choice: m.choice}
	return Result{Answer: &a, ID: m.shown.ID}
}

// Scroll moves a request that does not fit.
func (m *Model) Scroll(action keys.Action) { m.page.Move(action) }

// Click chooses the answer at a place in the last sheet drawn. It gives no
// answer: that still takes the keyboard.
func (m *Model) Click(x, y int) {
	for i, s := range m.spans {
		if m.armed && m.due.IsZero() && y == s.y && x >= s.from && x < s.to {
			m.choice, m.note = i, ""
		}
	}
}
