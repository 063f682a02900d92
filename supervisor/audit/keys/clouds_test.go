package keys

import (
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"belay/internal/sandtest"
	"belay/settings"
)

// The servers here follow the services' API references, as far as belay uses them.

func serve(t *testing.T, routes map[string]http.HandlerFunc) string {
	mux := http.NewServeMux()
	for pattern, handler := range routes {
		mux.Handle(pattern, handler)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

// gone is the address of a server that has stopped.
func gone() string {
	server := httptest.NewServer(nil)
	server.Close()
	return server.URL
}

func raised(flag *atomic.Bool) func(*testing.T, *Options) {
	return func(t *testing.T, _ *Options) {
		flag.Store(true)
		t.Cleanup(func() { flag.Store(false) })
	}
}

// masterKey is a key that stays in a service.
func masterKey(name string) cipher.AEAD {
	sum := sha256.Sum256([]byte(name))
	block, _ := aes.NewCipher(sum[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func awsSubject(t *testing.T, endpoint, key, otherKey string) subject {
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "eu-west-1", "AWS_ENDPOINT_URL": endpoint,
		"AWS_SHARED_CREDENTIALS_FILE": file(t, "credentials", "[audit]\naws_access_key_id = MADEUP\naws_secret_access_key = made-up\n"),
	} {
		t.Setenv(name, value)
	}
	source := &settings.AWSKMS{Key: key, Profile: "audit"}
	with := func(change func(*settings.AWSKMS)) func(*testing.T, *Options) {
		return func(_ *testing.T, o *Options) { o.Source.AWS = changed(source, change) }
	}
	return subject{source: settings.AuditKey{AWS: source}, makes: true, failures: failures{
		"damaged":        damagedEnvelope,
		"another key":    with(func(s *settings.AWSKMS) { s.Key = otherKey }),
		"no credentials": with(func(s *settings.AWSKMS) { s.Profile = "" }),
		"no region":      setting("AWS_REGION", ""),
		"down":           with(func(s *settings.AWSKMS) { s.Endpoint = gone() }),
	}}
}

func TestAWS(t *testing.T) {
	conform(t, func(t *testing.T) subject {
		var calls atomic.Int32
		return awsSubject(t, serve(t, map[string]http.HandlerFunc{"POST /{$}": func(w http.ResponseWriter, r *http.Request) {
			var in struct {
				KeyID                     string
				Plaintext, CiphertextBlob []byte
			}
			err := json.NewDecoder(r.Body).Decode(&in)
			plain, unopened := masterKey(in.KeyID).Open(nil, nil, in.CiphertextBlob, nil)
			switch signature, action := r.Header.Get("Authorization"), r.Header.Get("X-Amz-Target"); {
			case calls.Add(1) == 1:
				http.Error(w, `{"__type":"KMSInternalException"}`, http.StatusInternalServerError)
			case !strings.HasPrefix(signature, "AWS4-HMAC-SHA256 Credential=MADEUP/") || !strings.Contains(signature, "/eu-west-1/kms/"):
				http.Error(w, `{"__type":"IncompleteSignature"}`, http.StatusBadRequest)
			case err == nil && action == "TrentService.Encrypt":
				_ = json.NewEncoder(w).Encode(map[string][]byte{"CiphertextBlob": masterKey(in.KeyID).Seal(nil, nil, in.Plaintext, nil)})
			case unopened == nil && action == "TrentService.Decrypt":
				_ = json.NewEncoder(w).Encode(map[string][]byte{"Plaintext": plain})
			default:
				http.Error(w, `{"__type":"InvalidCiphertextException"}`, http.StatusBadRequest)
			}
		}}), "alias/belay", "alias/other")
	})
}

func crc(data []byte) string {
	return fmt.Sprint(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}

func cloudKMS(noisy *atomic.Bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			Plaintext, Ciphertext             []byte
			PlaintextCrc32c, CiphertextCrc32c string
		}
		err := json.NewDecoder(r.Body).Decode(&in)
		key, method, _ := strings.Cut(r.PathValue("call"), ":")
		field := "plaintext"
		out, unopened := masterKey(key).Open(nil, nil, in.Ciphertext, nil)
		switch {
		case r.Header.Get("Authorization") != "Bearer made-up":
			http.Error(w, `{"error":{"code":401,"status":"UNAUTHENTICATED"}}`, http.StatusUnauthorized)
			return
		case err == nil && method == "encrypt" && in.PlaintextCrc32c == crc(in.Plaintext):
			field, out = "ciphertext", masterKey(key).Seal(nil, nil, in.Plaintext, nil)
		case unopened != nil || method != "decrypt" || in.CiphertextCrc32c != crc(in.Ciphertext):
			http.Error(w, `{"error":{"code":400,"status":"INVALID_ARGUMENT"}}`, http.StatusBadRequest)
			return
		}
		sum := crc(out)
		if noisy.Load() {
			out[0]++
		}
		fmt.Fprintf(w, `{%q:%q,%q:%q}`, field, base64.StdEncoding.EncodeToString(out), field+"Crc32c", sum)
	}
}

func TestGCP(t *testing.T) {
	conform(t, func(t *testing.T) subject {
		const ring = "projects/p/locations/global/keyRings/r/cryptoKeys/"
		account, err := rsa.GenerateKey(rand.Reader, 2048)
		must(t, err)
		var noisy, revoked atomic.Bool
		address := serve(t, map[string]http.HandlerFunc{
			"POST /v1/" + ring + "{call}": cloudKMS(&noisy),
			"POST /token": func(w http.ResponseWriter, r *http.Request) {
				assertion := r.FormValue("assertion")
				end := max(0, strings.LastIndex(assertion, "."))
				signature, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(assertion[end:], "."))
				if sum := sha256.Sum256([]byte(assertion[:end])); revoked.Load() || rsa.VerifyPKCS1v15(&account.PublicKey, crypto.SHA256, sum[:], signature) != nil {
					http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
					return
				}
				fmt.Fprint(w, `{"access_token":"made-up","token_type":"Bearer","expires_in":3600}`)
			},
		})
		private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(account)})
		t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(address, "http://"))
		t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file(t, "account.json",
			fmt.Sprintf(`{"type":"service_account","client_email":"belay@example.com","private_key":%q,"token_uri":%q}`, private, address+"/token")))
		source := &settings.GCPKMS{Key: ring + "belay", Endpoint: address}
		with := func(change func(*settings.GCPKMS)) func(*testing.T, *Options) {
			return func(_ *testing.T, o *Options) { o.Source.GCP = changed(source, change) }
		}
		return subject{source: settings.AuditKey{GCP: source}, makes: true, failures: failures{
			"damaged":        damagedEnvelope,
			"noise":          raised(&noisy),
			"revoked":        raised(&revoked),
			"no credentials": setting("GOOGLE_APPLICATION_CREDENTIALS", "/nowhere"),
			"another key":    with(func(s *settings.GCPKMS) { s.Key = ring + "other" }),
			"a bare name":    with(func(s *settings.GCPKMS) { s.Key = "belay" }),
			"down":           with(func(s *settings.GCPKMS) { s.Endpoint = gone() }),
		}}
	})
}

func TestAzure(t *testing.T) {
	conform(t, func(t *testing.T) subject {
		var revoked atomic.Bool
		address := serve(t, map[string]http.HandlerFunc{
			"GET /identity": func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("X-Identity-Header") != "made-up" || r.FormValue("resource") != "https://vault.azure.net" {
					http.Error(w, `{"error":"invalid_request"}`, http.StatusBadRequest)
					return
				}
				fmt.Fprintf(w, `{"access_token":"made-up","expires_on":"%d","resource":"https://vault.azure.net","token_type":"Bearer"}`, time.Now().Add(time.Hour).Unix())
			},
			"GET /secrets/{name}/{version...}": func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.Header.Get("Authorization") != "Bearer made-up" || revoked.Load():
					http.Error(w, `{"error":{"code":"Forbidden"}}`, http.StatusForbidden)
				case r.FormValue("api-version") != "7.4" || r.PathValue("name") != "belay" || r.PathValue("version") != "":
					http.Error(w, `{"error":{"code":"SecretNotFound"}}`, http.StatusNotFound)
				default:
					fmt.Fprintf(w, `{"value":%q,"attributes":{"enabled":true}}`, madeUp)
				}
			},
		})
		// App Service's identity is the one link of the chain that asks no host but the one that is named.
		t.Setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
		t.Setenv("IDENTITY_ENDPOINT", address+"/identity")
		t.Setenv("IDENTITY_HEADER", "made-up")
		source := &settings.AzureKeyVault{URL: address, Secret: "belay"}
		with := func(change func(*settings.AzureKeyVault)) func(*testing.T, *Options) {
			return func(_ *testing.T, o *Options) { o.Source.Azure = changed(source, change) }
		}
		return subject{source: settings.AuditKey{Azure: source}, failures: failures{
			"revoked":         raised(&revoked),
			"no credentials":  setting("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential"),
			"another secret":  with(func(s *settings.AzureKeyVault) { s.Secret = "other" }),
			"another version": with(func(s *settings.AzureKeyVault) { s.Version = "0123" }),
			"down":            with(func(s *settings.AzureKeyVault) { s.URL = gone() }),
		}}
	})
}

// vaultLogins is what a Vault takes for each way to log in.
type vaultLogins struct{ token, roleID, secretID, jwt string }

// conformVault runs the suite on each engine and each login. The key is at belay/audit in secret and in old.
func conformVault(t *testing.T, address string, logins vaultLogins) {
	for _, auth := range []string{"token", "approle", "kubernetes"} {
		for version, mount := range map[uint32]string{1: "old", 2: ""} {
			t.Run(fmt.Sprint(auth, " v", version), func(t *testing.T) {
				conform(t, func(t *testing.T) subject {
					t.Setenv("VAULT_ADDR", address)
					source := &settings.Vault{Mount: mount, Path: "belay/audit", KVVersion: version, Auth: auth}
					switch auth {
					case "token":
						t.Setenv("HOME", strings.TrimSuffix(file(t, ".vault-token", logins.token+"\n"), ".vault-token"))
					case "approle":
						t.Setenv("VAULT_SECRET_ID", logins.secretID)
						source.Role = logins.roleID
					default:
						source.Role, source.CredentialFile = "belay", settings.Folder(file(t, "token", logins.jwt))
					}
					with := func(change func(*settings.Vault)) func(*testing.T, *Options) {
						return func(_ *testing.T, o *Options) { o.Source.Vault = changed(source, change) }
					}
					return subject{source: settings.AuditKey{Vault: source}, failures: failures{
						"a wrong credential": with(func(s *settings.Vault) { s.CredentialFile = settings.Folder(file(t, "wrong", "wrong")) }),
						"no credential":      with(func(s *settings.Vault) { s.CredentialFile = "/nowhere" }),
						"another path":       with(func(s *settings.Vault) { s.Path = "belay/other" }),
						"another field":      with(func(s *settings.Vault) { s.Field = "other" }),
						"the other engine":   with(func(s *settings.Vault) { s.KVVersion = 3 - version }),
						"down":               setting("VAULT_ADDR", gone()),
					}}
				})
			})
		}
	}
}

func TestVault(t *testing.T) {
	sandtest.Need(t)
	read := func(answer string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Vault-Token") != "token" {
				http.Error(w, `{"errors":["permission denied"]}`, http.StatusForbidden)
				return
			}
			fmt.Fprintf(w, answer, madeUp)
		}
	}
	active := serve(t, map[string]http.HandlerFunc{
		"GET /v1/old/belay/audit":         read(`{"data":{"key":%q}}`),
		"GET /v1/secret/data/belay/audit": read(`{"data":{"data":{"key":%q}}}`),
		"POST /v1/auth/{method}/login": func(w http.ResponseWriter, r *http.Request) {
			var in map[string]string
			_ = json.NewDecoder(r.Body).Decode(&in)
			if login := r.PathValue("method") + fmt.Sprint(in); login != "approlemap[role_id:role secret_id:secret]" && login != "kubernetesmap[jwt:jwt role:belay]" {
				http.Error(w, `{"errors":["invalid credentials"]}`, http.StatusBadRequest)
				return
			}
			fmt.Fprint(w, `{"auth":{"client_token":"token"}}`)
		},
	})
	standby := serve(t, map[string]http.HandlerFunc{"/": func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, active+r.URL.Path, http.StatusTemporaryRedirect)
	}})
	conformVault(t, standby, vaultLogins{"token", "role", "secret", "jwt"})
}
