package model

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/model/dlp"
	"belay/supervisor/model/jsontree"
	"belay/supervisor/model/wire"
)

// MaxBody is the largest request that is scanned, before and after decompression. A larger one is refused.
const MaxBody = 32 << 20

const (
	maxField = 300
	// maxFindings bounds the events of one request.
	maxFindings = 20
	maxSeen     = 100_000
)

// scan reads the request's body, replaces it with what may leave, and returns that as plain text.
func (x *exchange) scan(request *http.Request) ([]byte, error) {
	select {
	case x.scans <- struct{}{}:
		defer func() { <-x.scans }()
	case <-x.ctx.Done():
		return nil, x.ctx.Err()
	}
	sent, text, err := readBody(request)
	if errors.Is(err, errTooLarge) {
		return nil, x.deny(http.StatusRequestEntityTooLarge, "body-size", x.path, err.Error())
	}
	var root *jsontree.Node
	if x.request = wire.Identify(request.Method, x.path, request.Header); err == nil && len(text) > 0 {
		if root, err = jsontree.Parse(text); !x.request.Generates && !strings.HasSuffix(request.Header.Get("Content-Type"), "json") {
			err = nil
		}
	}
	if err != nil {
		return nil, x.deny(http.StatusBadRequest, "unreadable-body", x.path, "the request cannot be scanned: "+err.Error())
	}
	x.request.Read(root)
	redacted, err := x.redact(text, root)
	if err != nil {
		return nil, err
	}
	x.flagInjections()
	if !bytes.Equal(redacted, text) {
		sent = redacted
		request.Header.Del("Content-Encoding")
		x.Found(event.KindDLP)
	}
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(sent)), nil }
	request.Body, _ = request.GetBody()
	request.ContentLength, request.TransferEncoding = int64(len(sent)), nil
	return redacted, nil
}

// sighting is the findings of one type in one field.
type sighting struct {
	field, dataType, service string
	action                   policy.Action
	count                    int
}

func (x *exchange) redact(text []byte, root *jsontree.Node) ([]byte, error) {
	scanner := dlp.New(x.rules)
	var news []sighting
	var blocked *sighting
	found := func(at *jsontree.Node, f dlp.Finding) {
		// Each request repeats the conversation, and a value is news only once.
		if f.Action != policy.ActionBlock && (len(news) == maxFindings || !x.seen.first(f.Type+string(f.Action), f.Value)) || blocked != nil {
			return
		}
		s := sighting{field: "body", dataType: f.Type, service: f.Service, action: f.Action, count: 1}
		if at != nil {
			s.field = x.field(at)
		}
		if i := slices.IndexFunc(news, func(o sighting) bool { return o.field == s.field && o.dataType == s.dataType }); f.Action == policy.ActionBlock {
			blocked = &s
		} else if i >= 0 {
			news[i].count++
		} else {
			news = append(news, s)
		}
	}
	if root == nil {
		var findings []dlp.Finding
		text, findings = scanner.Redact(text)
		for _, f := range findings {
			found(nil, f)
		}
	} else {
		text = scanner.RedactJSON(text, root, x.request.Sealed, found)
		x.auditSealed(scanner, found)
	}
	for _, s := range news {
		x.report(s)
	}
	if blocked == nil {
		return text, nil
	}
	x.report(*blocked)
	return nil, refusal{http.StatusForbidden, fmt.Errorf("the request was not sent: %s holds %s, which rule \"dlp\" blocks\nhint: take it out of the conversation, or start a new one", blocked.field, blocked.dataType)}
}

// auditSealed looks into signed blocks, which the provider would refuse if they changed.
func (x *exchange) auditSealed(scanner dlp.Scanner, found func(*jsontree.Node, dlp.Finding)) {
	for _, block := range x.request.Signed {
		for leaf, owner := range block.Leaves(x.request.Sealed) {
			for _, f := range scanner.Scan(leaf.Text()) {
				if f.Action == policy.ActionRedact {
					f.Action = policy.ActionAudit
				}
				found(owner, f)
			}
		}
	}
}

// field is a value's path, whose names are the agent's text too.
func (x *exchange) field(at *jsontree.Node) string {
	everything := x.rules
	everything.Actions = map[string]policy.Action{policy.DataEmail: policy.ActionRedact, policy.DataPhone: policy.ActionRedact}
	path, _ := dlp.Strictly(everything).Redact([]byte(cmp.Or(at.Path(), "body")))
	return event.Shorten(string(path), maxField)
}

func (x *exchange) report(s sighting) {
	done := map[policy.Action]string{policy.ActionAudit: "sent", policy.ActionRedact: "redacted", policy.ActionBlock: "blocked"}
	e := event.Event{
		Kind: event.KindDLP, Op: policy.Op(s.action), PID: x.pid, Decision: policy.Audit, Rule: "dlp",
		Target: done[s.action] + " " + s.dataType + " in " + s.field, Category: s.dataType, Field: s.field, Detail: s.service,
	}
	if s.count > 1 {
		e.Detail = fmt.Sprintf("%d values", s.count)
	}
	if s.action == policy.ActionBlock {
		e.Decision, e.Fixed, e.Reason = policy.Deny, true, "the policy lets no request with this type of data leave"
	}
	x.Emit(e)
}

func (x *exchange) flagInjections() {
	flagged := 0
	for _, result := range x.request.ToolResults {
		for leaf, owner := range result.Leaves(x.request.Sealed) {
			if text := leaf.Text(); len(text) < len("<<SYS>>") || !x.seen.first("result", text) {
				continue
			}
			sort, passage := dlp.Injection(leaf.Text())
			if flagged++; sort == "" || flagged > maxFindings {
				flagged--
				continue
			}
			x.Found(event.KindInjection)
			x.Emit(event.Event{
				Kind: event.KindInjection, Op: "flag", PID: x.pid, Decision: policy.Audit, Rule: "injection", Category: sort,
				Target: "prompt injection in " + x.field(owner), Field: x.field(owner), Detail: event.Shorten(string(passage), maxField),
				Reason: "a tool's result reads like orders to the agent",
			})
		}
	}
}

// newTurn returns the user's prompt the first time that a request ends with it.
// The agents' own side calls offer no tools, and their sub-agents name a parent.
func (x *exchange) newTurn(header http.Header) string {
	r := x.request
	subAgent := header.Get("X-Claude-Code-Agent-Id")+header.Get("X-Openai-Subagent")+header.Get("X-Parent-Session-Id") != ""
	if r.Prompt == "" || !r.Generates || subAgent || x.Plan.setting.Agent != "" && !r.OffersTools || !x.seen.next(r.Turns, r.Prompt) {
		return ""
	}
	prompt, _ := dlp.Strictly(x.rules).Redact([]byte(r.Prompt))
	return event.Shorten(strings.Join(strings.Fields(string(prompt)), " "), maxField)
}

func redactBody(scanner dlp.Scanner, body []byte) []byte {
	if root, err := jsontree.Parse(body); err == nil {
		return scanner.RedactJSON(body, root, nil, func(*jsontree.Node, dlp.Finding) {})
	}
	body, _ = scanner.Redact(body)
	return body
}

// seen remembers what has been reported, by hashes alone.
type seen struct {
	mu     sync.Mutex
	seed   maphash.Seed
	hashes map[uint64]struct{}
	turns  int
	prompt string
}

func (s *seen) first(sort string, value []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hashes == nil || len(s.hashes) == maxSeen {
		s.seed, s.hashes = maphash.MakeSeed(), map[uint64]struct{}{}
	}
	hash := maphash.String(s.seed, sort) ^ maphash.Bytes(s.seed, value)>>1
	_, known := s.hashes[hash]
	s.hashes[hash] = struct{}{}
	return !known
}

// next reports whether a turn differs from the latest, as a retry does not.
func (s *seen) next(turns int, prompt string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	differs := s.turns != turns || s.prompt != prompt
	s.turns, s.prompt = turns, prompt
	return differs
}
