package api

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"belay/approval/enrol"
	"belay/policy"
	"belay/settings"
)

// issuer is an OpenID provider with one signing key at a time.
type issuer struct {
	*rig
	url string
	key atomic.Pointer[jose.JSONWebKey]
}

func newIssuer(t *testing.T, auth string) *issuer {
	i := &issuer{rig: newRig(t)}
	i.rotate()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/keys" {
			_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Load().Public()}})
			return
		}
		fmt.Fprintf(w, `{"issuer":"http://%s","jwks_uri":"http://%[1]s/keys","id_token_signing_alg_values_supported":["ES256"]}`, r.Host)
	}))
	t.Cleanup(server.Close)
	i.url, i.Settings.Auth = server.URL, auth
	i.Settings.OIDC = settings.OIDC{
		Issuer: i.url, Audience: "belay", GroupsClaim: "groups",
		Roles: settings.Roles{Agent: []string{"bots"}, Approver: []string{"ops"}, Admin: []string{"admins"}},
	}
	return i
}

func newSigningKey(id string) *jose.JSONWebKey {
	private, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return &jose.JSONWebKey{Key: private, KeyID: id, Algorithm: "ES256"}
}

func (i *issuer) rotate() { i.key.Store(newSigningKey(rand.Text())) }

type claims struct {
	Issuer   string          `json:"iss"`
	Audience string          `json:"aud"`
	Subject  string          `json:"sub"`
	Expiry   int64           `json:"exp,omitempty"`
	Groups   json.RawMessage `json:"groups"`
	key      *jose.JSONWebKey
}

func (i *issuer) token(groups string, changes ...func(*claims)) string {
	c := claims{i.url, "belay", "ann", time.Now().Add(time.Hour).Unix(), []byte(groups), i.key.Load()}
	for _, change := range changes {
		change(&c)
	}
	text, _ := json.Marshal(c)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: c.key}, nil)
	i.must(err)
	signed, err := signer.Sign(text)
	i.must(err)
	token, err := signed.CompactSerialize()
	i.must(err)
	return token
}

func TestOnlyTheIssuersLiveTokensForThisAudiencePass(t *testing.T) {
	i := newIssuer(t, "oidc")
	i.start()
	const ops = `["ops"]`
	good := i.token(ops)
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(good, ".")[1] + "."
	for _, token := range []string{
		i.token(ops, func(c *claims) { c.Issuer += "/other" }),
		i.token(ops, func(c *claims) { c.Audience = "other" }),
		i.token(ops, func(c *claims) { c.Subject = "" }),
		i.token(ops, func(c *claims) { c.Expiry = time.Now().Unix() - 1 }),
		i.token(ops, func(c *claims) { c.Expiry = 0 }),
		i.token(ops, func(c *claims) { c.key = newSigningKey(c.key.KeyID) }),
		unsigned, "x", i.keys[enrol.Admin],
	} {
		i.want(401, "unauthenticated")(i.call(token, list, "", ""))
	}
	request, outcome := i.ask(policy.FactorConfirm)
	if i.want(204, "")(i.call(good, resolve, request.ID, allow)); (<-outcome).By != "oidc:ann" {
		t.Error("the outcome does not name who answered")
	}

	// After a rotation the old key is worth nothing, and only the cache knows its token.
	stale := i.token(ops)
	i.rotate()
	i.want(200, "")(i.call(i.token(ops), list, "", ""))
	i.want(401, "")(i.call(stale, list, "", ""))
	i.want(200, "")(i.call(good, list, "", ""))

	expiry := time.Now().Unix() + 30
	brief := i.token(ops, func(c *claims) { c.Expiry = expiry })
	i.want(200, "")(i.call(brief, list, "", ""))
	i.server.tokens.mu.Lock()
	defer i.server.tokens.mu.Unlock()
	if until := i.server.tokens.cache[sha256.Sum256([]byte(brief))].until; until.IsZero() || until.After(time.Unix(expiry, 0)) {
		t.Errorf("a token is cached until %v", until)
	}
}

func TestGroupsGiveRolesByExactName(t *testing.T) {
	i := newIssuer(t, "oidc")
	known := &tokens{settings: i.Settings.OIDC}
	for groups, want := range map[string]enrol.Role{
		`["bots"]`: enrol.Agent, `["bots","ops"]`: enrol.Approver, `["admins","ops"]`: enrol.Admin, `"ops"`: enrol.Approver,
		`["Admins","not-admins","admin","ops "]`: "", `"bots,admins"`: "", `{"admins":true}`: "", `null`: "", ``: "",
	} {
		if got := known.role([]byte(groups)); got != want {
			t.Errorf("%s: %q", groups, got)
		}
	}
	i.Settings.OIDC.AllowedGroups = []string{"staff"}
	i.start()
	for pattern := range spec().operations() {
		i.want(403, "forbidden")(i.call(i.token(`["admins"]`), pattern, "x", ""))
	}
	i.want(200, "")(i.call(i.token(`["admins","staff"]`), "GET /v1/policy", "", ""))
}

func TestInHybridTheKeyGoesFirst(t *testing.T) {
	i := newIssuer(t, "hybrid")
	i.start()
	admin := i.token(`["admins"]`)
	i.want(403, "")(i.call(admin, "GET /v1/policy", "", "", "X-API-Key", i.keys[enrol.Agent]))
	i.want(200, "")(i.call(admin, "GET /v1/policy", "", "", "X-API-Key", "stale"))
	i.want(200, "")(i.call(i.keys[enrol.Admin], "GET /v1/policy", "", ""))

	keyed := newIssuer(t, "key")
	keyed.start().want(401, "")(keyed.call(keyed.token(`["admins"]`), list, "", ""))
}

func TestUnsoundOIDCSettingsStopTheStart(t *testing.T) {
	for want, spoil := range map[string]func(*settings.OIDC){
		"an audience":  func(o *settings.OIDC) { o.Audience = "" },
		"no group":     func(o *settings.OIDC) { o.Roles = settings.Roles{} },
		"https alone":  func(o *settings.OIDC) { o.Issuer = "http://issuer.invalid" },
		"exactly the ": func(o *settings.OIDC) { o.Issuer += "/" },
	} {
		i := newIssuer(t, "oidc")
		spoil(&i.Settings.OIDC)
		if _, err := Listen(i.Config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
