package api

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"belay/approval/enrol"
	"belay/settings"
)

const (
	// cacheTime is the longest that a token is taken without a new look at its signature.
	cacheTime = time.Minute
	maxCached = 1024
)

// tokens checks the tokens of one issuer.
type tokens struct {
	settings settings.OIDC
	verifier *oidc.IDTokenVerifier

	mu    sync.Mutex
	cache map[[sha256.Size]byte]verified
}

type verified struct {
	caller
	until time.Time
}

// guarded refuses plain HTTP but on the loopback: for the issuer, its keys, and any redirect.
type guarded struct{}

func (guarded) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != "https" && !isLoopback(r.URL.Hostname()) {
		return nil, errors.New("an issuer is reached by https alone")
	}
	return http.DefaultTransport.RoundTrip(r)
}

func discover(s settings.OIDC) (*tokens, error) {
	switch issuer, err := url.Parse(s.Issuer); {
	case err != nil || issuer.Host == "" || s.Audience == "":
		return nil, errors.New("api.oidc needs an issuer and an audience\nhint: set both in config.yaml; the issuer is a URL")
	case len(s.Roles.Agent)+len(s.Roles.Approver)+len(s.Roles.Admin) == 0:
		return nil, errors.New("api.oidc gives no group a role\nhint: add roles: {approver: [GROUP]}")
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(context.Background(), &http.Client{Transport: guarded{}, Timeout: patience}), s.Issuer)
	if err != nil {
		return nil, fmt.Errorf("discover the issuer: %w\nhint: api.oidc.issuer must be exactly the iss of its tokens", err)
	}
	return &tokens{settings: s, verifier: provider.Verifier(&oidc.Config{ClientID: s.Audience}), cache: map[[sha256.Size]byte]verified{}}, nil
}

// cached knows no token if t is nil.
func (t *tokens) cached(token string) (caller, bool) {
	if t == nil {
		return caller{}, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.cache[sha256.Sum256([]byte(token))]
	return known.caller, time.Now().Before(known.until)
}

// verify checks the signature, the issuer, the audience and the expiry. An unknown key has the issuer's fetched again.
func (t *tokens) verify(ctx context.Context, token string) (caller, error) {
	var claims map[string]json.RawMessage
	id, err := t.verifier.Verify(ctx, token)
	if err == nil {
		err = id.Claims(&claims)
	}
	if err != nil || id.Subject == "" {
		return caller{}, &failure{status: http.StatusUnauthorized, Code: "unauthenticated", Message: "the token has expired, or is not the issuer's for this audience"}
	}
	known := verified{caller{"oidc:" + id.Subject, t.role(claims[t.settings.GroupsClaim])}, time.Now().Add(cacheTime)}
	if id.Expiry.Before(known.until) {
		known.until = id.Expiry
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.cache) >= maxCached {
		clear(t.cache)
	}
	t.cache[sha256.Sum256([]byte(token))] = known
	return known.caller, nil
}

// role is the highest that the groups have, by their exact names. The claim is a list or one name.
func (t *tokens) role(claim json.RawMessage) enrol.Role {
	var groups []string
	if json.Unmarshal(claim, &groups) != nil {
		groups = []string{""}
		_ = json.Unmarshal(claim, &groups[0]) // anything else names no group
	}
	in := func(listed []string) bool {
		return slices.ContainsFunc(groups, func(group string) bool { return group != "" && slices.Contains(listed, group) })
	}
	switch s := t.settings; {
	case len(s.AllowedGroups) > 0 && !in(s.AllowedGroups):
	case in(s.Roles.Admin):
		return enrol.Admin
	case in(s.Roles.Approver):
		return enrol.Approver
	case in(s.Roles.Agent):
		return enrol.Agent
	}
	return ""
}
