package api

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"belay/approval/enrol"
	"belay/supervisor/control"
)

//go:embed openapi.yaml
var description []byte

const (
	// heartbeat is how often a quiet stream shows that it is alive.
	heartbeat = 15 * time.Second
	maxTarget = 8 << 10
	maxLabel  = 200
)

// Submission is an act that a caller wants decided. belay does not carry it out.
type Submission struct {
	// Op is exec, read, write, delete, connect or call.
	Op     string `json:"op"`
	Target string `json:"target"`
}

// Policy is the policy's own file, and the rules in force with all that it extends.
type Policy struct {
	File      string `json:"file"`
	Text      string `json:"text"`
	Effective string `json:"effective"`
}

type route struct {
	pattern string
	roles   []enrol.Role
	handle  func(*Server, *call) error
}

var (
	everyone  = []enrol.Role{enrol.Agent, enrol.Approver, enrol.Admin}
	approvers = []enrol.Role{enrol.Approver, enrol.Admin}
	admins    = []enrol.Role{enrol.Admin}
)

func routes() []route {
	return []route{
		{"GET /v1/openapi.yaml", everyone, (*Server).describe},
		{"GET /v1/requests", everyone, (*Server).listRequests},
		{"POST /v1/requests", []enrol.Role{enrol.Agent, enrol.Admin}, (*Server).submit},
		{"POST /v1/requests/{id}/resolve", approvers, (*Server).resolve},
		{"GET /v1/events", approvers, (*Server).stream},
		{"GET /v1/checkpoints", approvers, (*Server).listMarks},
		{"POST /v1/checkpoints", approvers, (*Server).mark},
		{"GET /v1/grants", approvers, (*Server).listGrants},
		{"DELETE /v1/grants/{id}", approvers, (*Server).revoke},
		{"GET /v1/policy", admins, (*Server).showPolicy},
		{"PUT /v1/policy", admins, (*Server).setPolicy},
	}
}

func (*Server) describe(c *call) error {
	c.begin(http.StatusOK, "application/yaml")
	_, _ = c.w.Write(description) // as in reply
	return nil
}

func (s *Server) listRequests(c *call) error {
	requests, _ := s.Desk.Requests()
	if c.role == enrol.Agent {
		requests = slices.DeleteFunc(requests, func(r control.Request) bool { return r.Submitter != c.name })
		for i := range requests {
			requests[i].Challenge = ""
		}
	}
	return reply(c, http.StatusOK, requests, nil)
}

func (s *Server) submit(c *call) error {
	submission, err := decode[Submission](c)
	if err != nil {
		return err
	}
	if submission.Target == "" || len(submission.Target) > maxTarget {
		return fmt.Errorf("%w: a target has 1 to %d bytes", ErrInvalid, maxTarget)
	}
	e, err := s.Submit(c.Context(), submission, c.name)
	return reply(c, http.StatusOK, struct {
		Decision string `json:"decision"`
		Rule     string `json:"rule"`
		Reason   string `json:"reason,omitempty"`
		Instead  string `json:"instead,omitempty"`
		Approval string `json:"approval,omitempty"`
	}{string(e.Decision), e.Rule, e.Reason, e.Instead, e.Approval}, err)
}

func (s *Server) resolve(c *call) error {
	resolution, err := decode[control.Resolution](c)
	if err != nil {
		return err
	}
	return c.done(s.Desk.Resolve(c.PathValue("id"), resolution, c.name))
}

func (s *Server) listMarks(c *call) error {
	marks, err := s.Marks()
	return reply(c, http.StatusOK, marks, err)
}

func (s *Server) mark(c *call) error {
	body, err := decode[struct {
		Label string `json:"label"`
	}](c)
	if err != nil {
		return err
	}
	if len(body.Label) > maxLabel {
		return fmt.Errorf("%w: a label has at most %d bytes", ErrInvalid, maxLabel)
	}
	mark, err := s.Mark(c.Context(), cmp.Or(body.Label, "made by "+c.name))
	return reply(c, http.StatusCreated, mark, err)
}

func (s *Server) listGrants(c *call) error {
	return reply(c, http.StatusOK, control.Listed(s.Desk.Grants.List()), nil)
}

func (s *Server) revoke(c *call) error { return c.done(s.Desk.Revoke(c.PathValue("id"), c.name)) }

func (s *Server) showPolicy(c *call) error {
	now, err := s.Policy()
	return reply(c, http.StatusOK, now, err)
}

func (s *Server) setPolicy(c *call) error {
	body, err := decode[struct {
		Text string `json:"text"`
	}](c)
	if err != nil {
		return err
	}
	return c.done(s.SetPolicy(c.Context(), body.Text, c.name))
}

// stream sends server-sent events: each of the run's, and the waiting requests
// whenever they change. It ends when the caller's key or token does.
func (s *Server) stream(c *call) error {
	seq, err := strconv.ParseUint(cmp.Or(c.Header.Get("Last-Event-Id"), "0"), 10, 64)
	if err != nil {
		return fmt.Errorf("%w: Last-Event-ID is an event's seq", ErrInvalid)
	}
	c.begin(http.StatusOK, "text/event-stream")
	out, encoder := http.NewResponseController(c.w), json.NewEncoder(c.w)
	var changed <-chan struct{}
	for s.stillKnows(c) {
		_ = out.SetWriteDeadline(time.Now().Add(c.patience))
		events, more := s.Events.Since(seq)
		for _, e := range events {
			seq = e.Seq
			fmt.Fprintf(c.w, "id: %d\nevent: event\ndata: ", seq)
			_ = encoder.Encode(e) // Flush reports a failed write
			fmt.Fprintln(c.w)
		}
		if requests, next := s.Desk.Requests(); next != changed {
			changed = next
			fmt.Fprint(c.w, "event: requests\ndata: ")
			_ = encoder.Encode(requests)
			fmt.Fprintln(c.w)
		}
		if gone := out.Flush() != nil || c.Context().Err() != nil; gone {
			break
		}
		select {
		case <-more:
		case <-changed:
		case <-c.Context().Done():
		case <-time.After(heartbeat):
			fmt.Fprint(c.w, ":\n\n")
		}
	}
	return nil
}

func (s *Server) stillKnows(c *call) bool {
	now, err := s.identify(c.WithContext(context.WithoutCancel(c.Context())))
	return err == nil && now == c.caller
}
