//go:build keyservers

package keys

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"belay/internal/sandtest"
)

// start runs a real server in the tests' own network, and waits until it answers.
func start(t *testing.T, ready, program string, args ...string) {
	sandtest.Need(t)
	bin := os.Getenv("BELAY_TEST_KEYSERVERS")
	if bin == "" {
		t.Fatal("run these through the task test:keys")
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, program), args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + bin + ":/usr/bin:/bin", "AWS_EC2_METADATA_DISABLED=true"}
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	must(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Log(output.String())
		}
	})
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if response, err := http.Get(ready); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			return
		}
	}
	t.Fatalf("%s did not start", program)
}

// post sets a server up, and decodes what it answers.
func post[T any](t *testing.T, url, body string, headers ...string) (answer T) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	must(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices || len(text) > 0 && json.Unmarshal(text, &answer) != nil {
		t.Fatalf("%s: %s %s %v", url, response.Status, text, err)
	}
	return answer
}

func TestRealMoto(t *testing.T) {
	address := gone()
	start(t, address+"/moto-api/", "moto_server", "-H", "127.0.0.1", "-p", address[strings.LastIndex(address, ":")+1:])
	create := func() string {
		return post[struct{ KeyMetadata struct{ Arn string } }](t, address, "{}", "X-Amz-Target", "TrentService.CreateKey", "Content-Type", "application/x-amz-json-1.1",
			"Authorization", "AWS4-HMAC-SHA256 Credential=MADEUP/20300101/eu-west-1/kms/aws4_request, SignedHeaders=host, Signature=0").KeyMetadata.Arn
	}
	conform(t, func(t *testing.T) subject {
		s := awsSubject(t, address, create(), "")
		// The ARN names the region, and moto does not look at the key that a decryption names.
		t.Setenv("AWS_REGION", "")
		delete(s.failures, "no region")
		delete(s.failures, "another key")
		return s
	})
}

func TestRealVault(t *testing.T) {
	address := gone()
	start(t, address+"/v1/sys/health", "vault", "server", "-dev", "-dev-root-token-id=root", "-dev-listen-address="+strings.TrimPrefix(address, "http://"))
	type answer struct {
		Auth struct {
			Token string `json:"client_token"`
		}
		Data struct {
			SecretID string `json:"secret_id"`
		}
	}
	write := func(path, body string, args ...any) answer {
		t.Helper()
		return post[answer](t, address+"/v1/"+path, fmt.Sprintf(body, args...), "X-Vault-Token", "root")
	}
	// Vault checks a service account's token by asking the cluster, for which this stands in.
	encode := base64.RawURLEncoding.EncodeToString
	jwt := encode([]byte(`{"alg":"RS256"}`)) + "." + encode([]byte(`{"sub":"system:serviceaccount:ci:belay",`+
		`"kubernetes.io":{"namespace":"ci","serviceaccount":{"name":"belay","uid":"1"}}}`)) + "." + encode([]byte("made up"))
	cluster := serve(t, map[string]http.HandlerFunc{"POST /apis/authentication.k8s.io/v1/tokenreviews": func(w http.ResponseWriter, r *http.Request) {
		review, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"status":{"authenticated":%v,"user":{"username":"system:serviceaccount:ci:belay","uid":"1"}}}`, strings.Contains(string(review), jwt))
	}})
	write("sys/mounts/old", `{"type":"kv","options":{"version":"1"}}`)
	write("sys/policies/acl/belay", `{"policy":%q}`, `path "old/belay/*" {capabilities=["read"]} path "secret/data/belay/*" {capabilities=["read"]}`)
	write("sys/auth/approle", `{"type":"approle"}`)
	write("auth/approle/role/belay", `{"role_id":"role","token_policies":"belay"}`)
	write("sys/auth/kubernetes", `{"type":"kubernetes"}`)
	write("auth/kubernetes/config", `{"kubernetes_host":%q,"disable_local_ca_jwt":true}`, cluster)
	write("auth/kubernetes/role/belay", `{"bound_service_account_names":"belay","bound_service_account_namespaces":"ci","token_policies":"belay"}`)
	write("old/belay/audit", `{"key":%q}`, madeUp)
	write("secret/data/belay/audit", `{"data":{"key":%q}}`, madeUp)
	conformVault(t, address, vaultLogins{
		token: write("auth/token/create", `{"policies":["belay"]}`).Auth.Token, jwt: jwt,
		roleID: "role", secretID: write("auth/approle/role/belay/secret-id", `{}`).Data.SecretID,
	})
}
