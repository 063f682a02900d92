package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"belay/approval"
	"belay/supervisor/control"
)

// Errors that a Config's functions may wrap, for a status other than 500.
var (
	// ErrInvalid says that what the caller sent is at fault.
	ErrInvalid = errors.New("invalid request")
	// ErrRefused says that a sound request may not be carried out.
	ErrRefused = errors.New("refused")
)

// failure is an error as the API sends it.
type failure struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
	Link    string `json:"link,omitempty"`
}

func (f *failure) Error() string { return f.Message }

func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	f := &failure{status: http.StatusInternalServerError, Code: "failed", Message: err.Error()}
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch touch, needsTouch := errors.AsType[*approval.TouchNeeded](err); {
	case needsTouch:
		f.status, f.Code, f.Link = http.StatusForbidden, "touch_needed", touch.Link
	case tooLarge:
		f.status, f.Code = http.StatusRequestEntityTooLarge, "too_large"
	case approval.IsWrongProof(err):
		f.status, f.Code = http.StatusForbidden, "wrong_proof"
	case errors.Is(err, approval.ErrOwnRequest), errors.Is(err, ErrRefused):
		f.status, f.Code = http.StatusForbidden, "forbidden"
	case errors.Is(err, approval.ErrGone):
		f.status, f.Code = http.StatusConflict, "gone"
	case errors.Is(err, approval.ErrNoGrant):
		f.status, f.Code = http.StatusNotFound, "not_found"
	case errors.Is(err, control.ErrInvalid), errors.Is(err, ErrInvalid):
		f.status, f.Code = http.StatusBadRequest, "invalid"
	}
	return f
}

// call is one request from a caller who is known.
type call struct {
	*http.Request
	caller
	w        http.ResponseWriter
	body     []byte
	patience time.Duration
}

// decode reads the body as one JSON value with no unknown field.
func decode[T any](c *call) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(c.body))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&value); err == nil && decoder.More() {
		err = errors.New("there is more than one value")
	}
	if err != nil {
		return value, &failure{status: http.StatusBadRequest, Code: "invalid", Message: "the body is not the JSON that this route takes: " + err.Error()}
	}
	return value, nil
}

// begin starts a reply. The client's time to take it counts from now, since a call may have waited for a person.
func (c *call) begin(status int, contentType string) {
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(c.patience))
	if contentType != "" {
		c.w.Header().Set("Content-Type", contentType)
	}
	c.w.WriteHeader(status)
}

// reply sends a value, unless there is an error to return.
func reply[T any](c *call, status int, value T, err error) error {
	if err == nil {
		c.begin(status, "application/json")
		_ = json.NewEncoder(c.w).Encode(value) // a client that has gone cannot be told
	}
	return err
}

// done replies with no content, unless there is an error to return.
func (c *call) done(err error) error {
	if err == nil {
		c.begin(http.StatusNoContent, "")
	}
	return err
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	unknown := route{"/", everyone, func(*Server, *call) error {
		return &failure{status: http.StatusNotFound, Code: "not_found", Message: "no such route: see /v1/openapi.yaml"}
	}}
	for _, each := range append(routes(), unknown) {
		mux.HandleFunc(each.pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			c := &call{Request: r, w: w, patience: s.http.WriteTimeout}
			err := s.serve(each, c)
			if err == nil {
				return
			}
			f := failureOf(err)
			switch f.status {
			case http.StatusUnauthorized:
				w.Header().Set("WWW-Authenticate", "Bearer")
			case http.StatusTooManyRequests:
				w.Header().Set("Retry-After", "1")
			}
			_ = reply(c, f.status, f, nil)
		})
	}
	return mux
}

func (s *Server) serve(r route, c *call) (err error) {
	if c.caller, err = s.identify(c.Request); err != nil {
		return err
	}
	leave, ok := s.limits.admit(c.name)
	if !ok {
		return errTooMany
	}
	defer leave()
	if !slices.Contains(r.roles, c.role) {
		return &failure{status: http.StatusForbidden, Code: "forbidden", Message: "the caller has no role that may do this"}
	}
	if c.body, err = io.ReadAll(http.MaxBytesReader(c.w, c.Body, maxBody)); err != nil {
		return errors.Join(ErrInvalid, err)
	}
	return r.handle(s, c)
}
