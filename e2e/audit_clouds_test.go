package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// cloudsAtOnePort answers as the three clouds do. It wraps a key by turning it round.
// The providers' own suite has stricter servers.
func cloudsAtOnePort(revoked *atomic.Bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in struct{ Plaintext, Ciphertext, CiphertextBlob []byte }
		_ = json.NewDecoder(r.Body).Decode(&in)
		turned := slices.Concat(in.Plaintext, in.Ciphertext, in.CiphertextBlob)
		slices.Reverse(turned)
		quoted, _ := json.Marshal(turned)
		switch {
		case r.URL.Path == "/token":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":"made-up","token_type":"Bearer","expires_on":"%d"}`, time.Now().Add(time.Hour).Unix())
		case revoked.Load() || !strings.Contains(r.Header.Get("Authorization"), "made-up"):
			w.WriteHeader(http.StatusForbidden)
		case strings.HasPrefix(r.URL.Path, "/secrets/belay"):
			fmt.Fprintf(w, `{"value":%q}`, madeUpLogKey)
		case strings.HasPrefix(r.URL.Path, "/v1/projects/"):
			sum := crc32.Checksum(turned, crc32.MakeTable(crc32.Castagnoli))
			fmt.Fprintf(w, `{"plaintext":%s,"ciphertext":%[1]s,"plaintextCrc32c":"%d","ciphertextCrc32c":"%[2]d"}`, quoted, sum)
		default:
			fmt.Fprintf(w, `{"Plaintext":%s,"CiphertextBlob":%[1]s}`, quoted)
		}
	}
}

func TestAuditKeyFromEachCloud(t *testing.T) {
	t.Parallel()
	var revoked atomic.Bool
	server := httptest.NewServer(cloudsAtOnePort(&revoked))
	defer server.Close()
	account, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(account)})
	for _, source := range []string{
		"aws_kms: {key: alias/belay, region: eu-west-1, endpoint: '%s'}",
		"gcp_kms: {key: projects/p/locations/global/keyRings/r/cryptoKeys/k, endpoint: '%s'}",
		"azure_key_vault: {secret: belay, url: '%s'}",
	} {
		p := newProject(t)
		p.Write("~/account.json", fmt.Sprintf(`{"type":"service_account","client_email":"belay@example.com","private_key":%q,"token_uri":%q}`, private, server.URL+"/token"))
		p.Env = append(p.Env,
			"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=made-up", "AWS_SECRET_ACCESS_KEY=made-up-secret",
			"GCE_METADATA_HOST="+server.Listener.Addr().String(), "GOOGLE_APPLICATION_CREDENTIALS="+p.Path("~/account.json"),
			"AZURE_TOKEN_CREDENTIALS=ManagedIdentityCredential", "IDENTITY_ENDPOINT="+server.URL+"/token", "IDENTITY_HEADER=made-up-secret")
		p.Write("~/.config/belay/config.yaml", "version: 1\naudit: {key: {"+fmt.Sprintf(source, server.URL)+"}}\n")
		p.Run("env; cat ~/account.json").Says("PATH=").Omits("made-up-secret", "PRIVATE KEY")
		p.Run("true").Want(0)
		p.Belay("audit", "verify").Want(0).Says("2 runs")

		revoked.Store(true)
		p.Run("touch unlogged").Want(125).Says("403", "hint:")
		p.Belay("audit", "verify").Want(1).Says("403")
		revoked.Store(false)
		if p.Exists("unlogged") || p.Exists("~/.local/state/belay/audit.key") {
			t.Errorf("with %s out of reach, a command ran or a local key was made", source)
		}
	}
}
