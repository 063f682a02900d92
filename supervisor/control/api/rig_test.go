package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goccy/go-yaml"

	"belay/approval"
	"belay/approval/enrol"
	"belay/checkpoint"
	"belay/internal/sandtest"
	"belay/policy"
	"belay/settings"
	"belay/supervisor/control"
	"belay/supervisor/event"
)

func TestMain(m *testing.M) { sandtest.Main(m) }

// schema is as much of JSON Schema as openapi.yaml uses.
type schema struct {
	Ref        string             `yaml:"$ref"`
	Type       string             `yaml:"type"`
	Enum       []string           `yaml:"enum"`
	Required   []string           `yaml:"required"`
	Properties map[string]*schema `yaml:"properties"`
	Items      *schema            `yaml:"items"`
}

type payload struct {
	Ref     string `yaml:"$ref"`
	Content map[string]struct {
		Schema *schema `yaml:"schema"`
	} `yaml:"content"`
}

type operation struct {
	Roles     []enrol.Role       `yaml:"x-roles"`
	Body      payload            `yaml:"requestBody"`
	Responses map[string]payload `yaml:"responses"`
}

type document struct {
	Paths      map[string]map[string]operation `yaml:"paths"`
	Components struct {
		Responses map[string]payload `yaml:"responses"`
		Schemas   map[string]*schema `yaml:"schemas"`
	} `yaml:"components"`
}

var spec = sync.OnceValue(func() (d document) {
	if err := yaml.Unmarshal(description, &d); err != nil {
		panic(err)
	}
	return d
})

func (d document) operations() map[string]operation {
	all := map[string]operation{}
	for path, methods := range d.Paths {
		for method, op := range methods {
			all[strings.ToUpper(method)+" "+path] = op
		}
	}
	return all
}

// check also refuses a field that the schema does not have.
func (s *schema) check(raw json.RawMessage) error {
	if s.Ref != "" {
		return spec().Components.Schemas[filepath.Base(s.Ref)].check(raw)
	}
	var value struct {
		String  string
		Integer int64
		Boolean bool
		Array   []json.RawMessage
		Object  map[string]json.RawMessage
	}
	into := reflect.ValueOf(&value).Elem().FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, s.Type) })
	if json.Unmarshal(raw, into.Addr().Interface()) != nil || strings.TrimSpace(string(raw)) == "null" || s.Enum != nil && !slices.Contains(s.Enum, value.String) {
		return fmt.Errorf("%s is no %s %v", raw, s.Type, s.Enum)
	}
	for _, item := range value.Array {
		if err := s.Items.check(item); err != nil {
			return err
		}
	}
	for _, name := range s.Required {
		if value.Object[name] == nil {
			return fmt.Errorf("%s lacks %s", raw, name)
		}
	}
	for name, field := range value.Object {
		if s.Properties == nil {
			break
		}
		if s.Properties[name] == nil {
			return fmt.Errorf("%s is not described", name)
		}
		if err := s.Properties[name].check(field); err != nil {
			return err
		}
	}
	return nil
}

// rig is an API over a real queue, with a key for each role.
type rig struct {
	t *testing.T
	Config
	server *Server
	client *http.Client
	keys   map[enrol.Role]string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	dir := settings.RealPath(t.TempDir())
	r := &rig{t: t, keys: map[enrol.Role]string{}, client: &http.Client{}}
	store, feed := enrol.In(dir), &event.Feed{}
	grants, err := approval.OpenGrants(filepath.Join(dir, "grants.yaml"))
	r.must(err)
	desk := &control.Desk{Run: "1-abcd", Workspace: "/p", Grants: grants, Emit: func(e event.Event) { feed.Add(e) }}
	factors := approval.NewFactors(store, nil, 0)
	t.Cleanup(factors.Keys.Close)
	desk.Queue = approval.NewQueue(approval.Options{Timeout: time.Minute, Grants: grants, Factors: factors, Page: desk.Page})
	for _, role := range everyone {
		r.keys[role], err = store.AddAPIKey(string(role), role)
		r.must(err)
	}
	mark := checkpoint.Mark{ID: 1, Run: "1-abcd", Paths: 1}
	r.Config = Config{
		Settings: settings.Defaults().API, ConfigDir: dir, Enrolments: store, Desk: desk, Events: feed,
		Submit: func(ctx context.Context, s Submission, by string) (event.Event, error) {
			if s.Target != "ask" {
				return event.Event{Decision: policy.Allow}, nil
			}
			outcome := desk.Queue.Ask(ctx, question(s.Target, policy.FactorMath, by))
			return event.Event{Decision: policy.Deny, Reason: "r", Instead: "i", Approval: string(outcome.Ending)}, nil
		},
		Marks:     func() ([]checkpoint.Mark, error) { return []checkpoint.Mark{mark}, nil },
		Mark:      func(context.Context, string) (checkpoint.Mark, error) { return mark, nil },
		Policy:    func() (Policy, error) { return Policy{}, nil },
		SetPolicy: func(context.Context, string, string) error { return nil },
	}
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start() *rig { return r.startWith(time.Minute) }

func (r *rig) startWith(patience time.Duration) *rig {
	r.t.Helper()
	var err error
	r.server, err = listen(r.Config, patience)
	r.must(err)
	r.t.Cleanup(func() { r.client.CloseIdleConnections(); _ = r.server.Close() })
	return r
}

func question(target string, factor policy.Factor, by string) approval.Question {
	request := policy.Request{Kind: policy.KindFile, Op: policy.OpRead, Path: target, Keys: []string{"k"}}
	verdict := policy.Verdict{Rule: "rule", Source: "s", Reason: "r", Detail: "d", Instead: "i", Factor: factor}
	return approval.Question{Request: request, Verdict: verdict, Grant: approval.GrantFor(request, verdict), Dir: "/p", Chain: []string{"sh"}, Submitter: by}
}

// waiting returns the requests once there are n.
func (r *rig) waiting(n int) []control.Request {
	for {
		requests, changed := r.Desk.Requests()
		if len(requests) == n {
			return requests
		}
		<-changed
	}
}

// ask puts a question from the sandbox.
func (r *rig) ask(factor policy.Factor) (control.Request, <-chan approval.Outcome) {
	before, _ := r.Desk.Requests()
	outcome := make(chan approval.Outcome, 1)
	go func() { outcome <- r.Desk.Queue.Ask(r.t.Context(), question(strconv.Itoa(len(before)), factor, "")) }()
	return r.waiting(len(before) + 1)[len(before)], outcome
}

func (r *rig) open(ctx context.Context, bearer, pattern, id, body string, header ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(strings.Replace(pattern, "{id}", id, 1), " ")
	request, err := http.NewRequestWithContext(ctx, method, r.server.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	return r.client.Do(request)
}

// call makes a call, and holds both of its sides to openapi.yaml. It may run in any goroutine.
func (r *rig) call(bearer, pattern, id, body string, header ...string) (status int, text string) {
	r.t.Helper()
	response, err := r.open(r.t.Context(), bearer, pattern, id, body, header...)
	if err != nil {
		r.t.Error(err)
		return 0, ""
	}
	defer response.Body.Close()
	op, kind := spec().operations()[pattern], response.Header.Get("Content-Type")
	described, ok := op.Responses[strconv.Itoa(response.StatusCode)]
	if described.Ref != "" {
		described = spec().Components.Responses[filepath.Base(described.Ref)]
	}
	content, hasKind := described.Content[kind]
	if !ok || hasKind != (kind != "") || kind == "" && len(described.Content) > 0 {
		r.t.Errorf("%s: %d with %q is not described", pattern, response.StatusCode, kind)
	}
	if sent := op.Body.Content["application/json"].Schema; sent != nil && response.StatusCode < 300 {
		err = sent.check([]byte(body))
	}
	if kind == "application/json" && hasKind && err == nil {
		data, _ := io.ReadAll(response.Body)
		text, err = string(data), content.Schema.check(data)
	}
	if err != nil {
		r.t.Errorf("%s: %v", pattern, err)
	}
	return response.StatusCode, text
}

// want checks a call's status, and that its reply holds the text.
func (r *rig) want(status int, text string) func(int, string) {
	return func(gotStatus int, got string) {
		r.t.Helper()
		if gotStatus != status || !strings.Contains(got, text) {
			r.t.Errorf("got %d %s, want %d with %q", gotStatus, got, status, text)
		}
	}
}
