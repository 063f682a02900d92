package api

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"strings"

	"belay/approval/enrol"
)

// caller is who has made a call.
type caller struct {
	// name is as events have it. role is empty for a person whose groups give none.
	name string
	role enrol.Role
}

func (s *Server) prepareAuth() (err error) {
	if s.Settings.Auth != "key" {
		s.tokens, err = discover(s.Settings.OIDC)
		return err
	}
	enrolled, err := s.Enrolments.Read()
	if err == nil && len(enrolled.APIKeys) == 0 {
		err = errors.New("the API has no key, so nobody could answer\nhint: run belay auth enroll api-key --role approver, or set api.auth to oidc")
	}
	return err
}

// identify tries the key and then the token, as far as the settings allow each.
func (s *Server) identify(r *http.Request) (caller, error) {
	var token string
	if scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		token = strings.TrimSpace(rest)
	}
	key := r.Header.Get("X-Api-Key")
	if strings.HasPrefix(token, enrol.APIKeyPrefix) {
		key, token = cmp.Or(key, token), ""
	}
	if key != "" && s.Settings.Auth != "oidc" {
		enrolled, err := s.Enrolments.Read()
		if err != nil {
			return caller{}, err
		}
		if found, ok := enrolled.FindAPIKey(key); ok {
			return caller{"key:" + found.Name, found.Role}, nil
		}
	}
	if known, ok := s.tokens.cached(token); ok {
		return known, nil
	}
	// Strangers have an allowance apart, so that they cannot use up that of a caller at the same address.
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	leave, ok := s.limits.admit("address:" + host)
	if !ok {
		return caller{}, errTooMany
	}
	defer leave()
	if token == "" || s.tokens == nil {
		return caller{}, &failure{status: http.StatusUnauthorized, Code: "unauthenticated", Message: "the call has no valid key or token"}
	}
	return s.tokens.verify(r.Context(), token)
}
