package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"belay/policy"
	"belay/policy/host"
	"belay/supervisor/event"
	"belay/supervisor/model/dlp"
	"belay/supervisor/model/wire"
)

// The operations of a model's events.
const (
	opRequest  policy.Op = "request"
	opResponse policy.Op = "response"
)

// exchange is one request and its response.
type exchange struct {
	*Proxy
	ctx     context.Context
	pid     int
	route   *route
	path    string
	limits  policy.Models
	rules   policy.DLP
	request wire.Request
	// swapped are the real keys that went with the request.
	swapped []string
	record  event.Exchange
	meter   *meter
}

// refusal is an answer of the proxy's own.
type refusal struct {
	status int
	error
}

func (p *Proxy) serve(w http.ResponseWriter, request *http.Request) {
	p.busy.RLock()
	defer p.busy.RUnlock()
	from, _ := request.Context().Value(callerKey{}).(caller)
	x := &exchange{Proxy: p, ctx: request.Context(), pid: from.pid}
	x.limits, x.rules = p.Rules()
	x.route, x.path = pick(p.Plan.routes, from, request)
	if err := x.prepare(request); err != nil {
		x.refuse(w, err)
		return
	}
	defer x.finish(time.Now())
	// With no type set, the server would guess one that the upstream did not send.
	w.Header()["Content-Type"] = nil
	forward := httputil.ReverseProxy{
		Transport: p.transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL, r.Out.Host = x.route.target(x.path, request.URL.RawQuery), ""
		},
		ModifyResponse: x.watch,
		ErrorHandler:   func(w http.ResponseWriter, _ *http.Request, err error) { x.failed(w, err) },
	}
	forward.ServeHTTP(w, request.WithContext(context.WithValue(x.ctx, exchangeKey{}, x)))
}

// prepare judges and rewrites a request. Nothing has left if it fails.
func (x *exchange) prepare(request *http.Request) error {
	switch {
	case x.route == nil:
		return x.deny(http.StatusNotFound, "no-upstream", request.URL.Path, "no model's API is at this path\nhint: use the base URL in the sandbox's environment")
	case request.Header.Get("Upgrade") != "" && !strings.EqualFold(request.Header.Get("Upgrade"), "h2c"):
		// Codex tries a WebSocket first, and takes this status as the word to use HTTP.
		return refusal{http.StatusUpgradeRequired, errors.New("the model proxy scans HTTP requests alone")}
	case request.Method == http.MethodTrace || request.Method == http.MethodConnect:
		return refusal{http.StatusMethodNotAllowed, fmt.Errorf("the model proxy passes no %s", request.Method)}
	}
	request.Header.Del("Upgrade")
	request.Header.Del("Expect")
	request.Trailer = nil
	body, err := x.scan(request)
	if err == nil {
		err = x.checkLimits()
	}
	if err == nil {
		x.swapped, err = x.swapKeys(x.route, request)
	}
	if err != nil {
		return err
	}
	acceptReadable(request.Header)
	if prompt := x.newTurn(request.Header); prompt != "" {
		x.Turn(prompt)
	}
	x.record = event.Exchange{ID: x.ledger.open(), API: string(x.request.API), Bytes: int64(len(body))}
	x.record.Model = x.request.Model
	x.log(event.Event{Op: opRequest, Decision: policy.Allow, Quiet: true, Detail: request.Method + " " + x.path}, body)
	return nil
}

func (x *exchange) dial() (net.Conn, error) {
	r := policy.Request{Kind: policy.KindNetwork, Op: policy.OpConnect, PID: x.pid, Host: x.route.host, Port: x.route.port}
	if x.route.chosen {
		r.Role = host.Models
	}
	// The transport's own context would not end with the request, nor withdraw its question.
	return x.Dial(x.ctx, r)
}

// deny records a refusal by a rule of the proxy's own.
func (x *exchange) deny(status int, rule, target, why string) error {
	reason, instead, _ := strings.Cut(why, "\nhint: ")
	x.Emit(event.Event{
		Kind: policy.KindModel, Op: opRequest, Target: target, PID: x.pid,
		Decision: policy.Deny, Rule: rule, Reason: reason, Instead: instead, Fixed: true,
	})
	return refusal{status, errors.New(why)}
}

func (x *exchange) failed(w http.ResponseWriter, err error) {
	x.record.Error = err.Error()
	if status := statusOf(err, w.Header()); x.ctx.Err() == nil {
		x.refuse(w, refusal{status, err})
	}
}

// refuse answers in a shape that the clients of all three providers read.
func (x *exchange) refuse(w http.ResponseWriter, err error) {
	r := refusal{http.StatusUnauthorized, err}
	errors.As(err, &r)
	type detail struct {
		Type    string `json:"type"`
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
	kind := "invalid_request_error"
	if r.status >= http.StatusInternalServerError {
		kind = "api_error"
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(struct {
		Type  string `json:"type"`
		Error detail `json:"error"`
	}{"error", detail{kind, r.status, "belay: " + x.mask(err.Error())}})
}

// mask also covers the keys that are too plain for the scanner to know.
func (x *exchange) mask(text string) string {
	masked := []byte(dlp.Mask(text))
	starOut(masked, x.swapped)
	return string(masked)
}

// watch sets the response up to be counted as it passes, and kept free of the key.
func (x *exchange) watch(response *http.Response) error {
	x.record.Status = response.StatusCode
	encoding := response.Header.Get("Content-Encoding")
	for _, values := range response.Header {
		for i, value := range values {
			if text := []byte(value); starOut(text, x.swapped) {
				values[i] = string(text)
			}
		}
	}
	var body io.Reader = response.Body
	if encoding == "" && len(x.swapped) > 0 {
		body = &keyFilter{from: body, keys: x.swapped}
	} else if len(x.swapped) > 0 && response.StatusCode >= http.StatusMultipleChoices {
		sent, err := io.ReadAll(io.LimitReader(body, MaxBody))
		if err != nil {
			return err
		}
		if text, _ := decodeAll(encoding, sent); starOut(text, x.swapped) {
			sent, encoding = text, ""
			response.Header.Del("Content-Encoding")
			response.Header.Del("Content-Length")
		}
		body = bytes.NewReader(sent)
	}
	x.meter = newMeter(encoding, x.limits.LogBodies, x.count)
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.TeeReader(body, x.meter), response.Body}
	return nil
}

// count enters what the response has reported so far, before the agent reads it.
func (x *exchange) count(reply wire.Reply) {
	x.record.Tokens = reply.Tokens
	if _, priced := x.Prices.Cost(reply.Model, reply.Tokens); priced || x.record.Model == "" {
		x.record.Model = cmp.Or(reply.Model, x.record.Model)
	}
	x.ledger.update(x.record.ID, x.record.Use)
}

func (x *exchange) finish(began time.Time) {
	var body []byte
	x.record.Bytes = 0
	if x.meter != nil {
		reply := x.meter.close()
		body, x.record.Bytes = x.meter.kept.Bytes(), x.meter.size
		if x.request.Generates && x.record.Status/100 == 2 && reply.Tokens.Sum() == 0 {
			x.record.Tokens, x.record.Estimated = reply.Estimate(x.request), true
		}
	}
	x.record.Milliseconds, x.record.Error = time.Since(began).Milliseconds(), x.mask(x.record.Error)
	x.record.Cost, _ = x.Prices.Cost(x.record.Model, x.record.Tokens)
	x.ledger.settle(x.record.ID, x.record.Use, x.Prices)
	e := event.Event{Op: opResponse, Decision: policy.Allow, Quiet: true, Detail: fmt.Sprintf("status %d, %d tokens", x.record.Status, x.record.Tokens.Sum())}
	switch {
	case x.record.Status == 0 && x.ctx.Err() != nil:
		e.Detail = "cancelled"
	case x.record.Status == 0:
		e.Op, e.Decision, e.Quiet, e.Detail = event.OpFail, policy.Audit, !x.request.Generates, x.record.Error
	case x.record.Status >= http.StatusBadRequest && x.request.Generates:
		e.Decision, e.Quiet = policy.Audit, false
	}
	x.log(e, body)
}

func (x *exchange) log(e event.Event, body []byte) {
	record := x.record
	record.Model = event.Shorten(dlp.Mask(record.Model), maxField)
	record.Upstream = x.route.base.Host
	e.Kind, e.Rule, e.PID, e.Target, e.Exchange = policy.KindModel, "models", x.pid, cmp.Or(record.Model, record.Upstream), &record
	e.Detail = event.Shorten(e.Detail, maxField)
	if x.limits.LogBodies {
		e.Body = string(redactBody(dlp.Strictly(x.rules), body))
	}
	x.Emit(e)
}

// forbidden is the gateway's error for a connection that the policy forbids.
type forbidden interface {
	error
	Status(http.Header) int
}

func statusOf(err error, header http.Header) int {
	if refused, ok := errors.AsType[forbidden](err); ok {
		return refused.Status(header)
	}
	return http.StatusBadGateway
}
