package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"belay/internal/sandtest"
)

// serveIssuer starts an OpenID provider, and returns how to get ann a token in a group.
func serveIssuer(t *testing.T) (address string, token func(group string) string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	key := jose.JSONWebKey{Key: private, KeyID: "only", Algorithm: "ES256"}
	routes := http.NewServeMux()
	routes.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer":"http://%s","jwks_uri":"http://%[1]s/jwks","id_token_signing_alg_values_supported":["ES256"]}`, r.Host)
	})
	routes.HandleFunc("/jwks", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	must(t, err)
	return server.URL, func(group string) string {
		signed, err := signer.Sign(fmt.Appendf(nil, `{"iss":%q,"aud":"belay","sub":"ann","exp":%d,"groups":[%q]}`, server.URL, time.Now().Add(time.Hour).Unix(), group))
		must(t, err)
		text, err := signed.CompactSerialize()
		must(t, err)
		return text
	}
}

func TestTheAPITakesTokensOverTLS(t *testing.T) {
	t.Parallel()
	sandtest.NeedProgram(t, "curl")
	issuer, token := serveIssuer(t)
	for auth, withKey := range map[string]string{"oidc": "401", "hybrid": "200"} {
		p := newProject(t)
		key := apiKey(p, "admin")
		private, err := x509.MarshalPKCS8PrivateKey(certify(p, "localhost").PrivateKey)
		must(t, err)
		p.Write("~/.config/belay/api.crt", p.Read("ca.crt"))
		p.Write("~/.config/belay/api.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
		p.Write("~/.config/belay/config.yaml", fmt.Sprintf(`version: 1
api:
  listen: 0.0.0.0:0
  tls: {cert: api.crt, key: api.key}
  auth: %s
  oidc: {issuer: %q, audience: belay, roles: {approver: [ops]}}
`, auth, issuer))
		run := startAsking(p, "touch one", needing(p, "confirm"), "--approval", "api")
		requests := "https://localhost:" + printed(p, run, `the API is at https://\S+:(\d+)\n`) + "/v1/requests"
		call := func(bearer, rest string) string {
			return p.Sh("curl -sS --cacert ca.crt -w ' %{http_code}' -H 'Authorization: Bearer " + bearer + "' " + requests + rest)
		}
		allow := "/" + waitingFor(p, "touch one").ID + `/resolve -d '{"decision":"allow"}'`
		holds(t, call(key, ""), " "+withKey)
		holds(t, call(token("ops")+"x", allow), " 401")
		holds(t, call(token("guests"), allow), " 403")
		holds(t, call(token("ops"), ""), "touch one", " 200")
		holds(t, call(token("ops"), allow), " 204")
		run.Wait().Want(0)
		if e := approvalOf(p, "touch one"); e.Approver != "oidc:ann" || !p.Exists("one") {
			t.Errorf("%s: %+v", auth, e)
		}
	}
}
