// Package vault reads a secret from HashiCorp Vault's KV engine. It heeds the
// variables and the token file of Vault's own client. Start with Read.
package vault

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"belay/settings"
	"belay/supervisor/audit/keys/rest"
)

const serviceAccountToken = "/var/run/secrets/kubernetes.io/serviceaccount/token"

type client struct {
	settings.Vault
	transport *http.Transport
	token     string
}

type fields map[string]json.RawMessage

// Read returns one field of the secret.
func Read(ctx context.Context, s settings.Vault) (value string, err error) {
	c := client{Vault: s}
	if c.Address = cmp.Or(s.Address, os.Getenv("VAULT_ADDR")); c.Address == "" || s.Path == "" {
		return "", errors.New("no secret is named\nhint: set path under audit.key.vault, and address or VAULT_ADDR")
	}
	if s.KVVersion > 2 {
		return "", fmt.Errorf("there is no KV version %d\nhint: set kv_version to 1 or 2", s.KVVersion)
	}
	if c.Address, err = rest.Endpoint(c.Address); err != nil {
		return "", err
	}
	if c.transport, err = newTransport(); err != nil {
		return "", err
	}
	if c.token, err = c.logIn(ctx); err != nil {
		return "", err
	}
	secret, err := c.read(ctx)
	if field := cmp.Or(s.Field, "key"); err == nil && json.Unmarshal(secret[field], &value) != nil {
		err = fmt.Errorf("%s has no text in the field %q\nhint: check field and kv_version under audit.key.vault", s.Path, field)
	}
	return value, err
}

func (c client) read(ctx context.Context) (fields, error) {
	const hint = "check mount, path and kv_version under audit.key.vault, and that your policy may read it"
	mount := cmp.Or(c.Mount, "secret")
	if c.KVVersion == 1 {
		answer, err := rest.Do[struct{ Data fields }](ctx, c.call(nil, hint, mount, c.Path))
		return answer.Data, err
	}
	answer, err := rest.Do[struct{ Data struct{ Data fields } }](ctx, c.call(nil, hint, mount, "data", c.Path))
	return answer.Data.Data, err
}

func (c client) logIn(ctx context.Context) (string, error) {
	var body map[string]string
	var err error
	switch c.Auth {
	case "approle":
		body = map[string]string{"role_id": cmp.Or(c.Role, os.Getenv("VAULT_ROLE_ID"))}
		body["secret_id"], err = c.credential("VAULT_SECRET_ID", "")
	case "kubernetes":
		body = map[string]string{"role": c.Role}
		body["jwt"], err = c.credential("", serviceAccountToken)
	default:
		return c.credential("VAULT_TOKEN", filepath.Join(os.Getenv("HOME"), ".vault-token"))
	}
	if err != nil {
		return "", err
	}
	answer, err := rest.Do[struct {
		Auth struct {
			Token string `json:"client_token"`
		}
	}](ctx, c.call(body, "check role, auth_mount and the credential for "+c.Auth+" under audit.key.vault", "auth", cmp.Or(c.AuthMount, c.Auth), "login"))
	return answer.Auth.Token, err
}

// credential comes from the file in the settings, else from a variable, else from its usual file.
func (c client) credential(variable, usual string) (string, error) {
	if value := os.Getenv(variable); value != "" && c.CredentialFile == "" {
		return strings.TrimSpace(value), nil
	}
	hint := "set credential_file under audit.key.vault"
	if variable != "" {
		hint += ", or " + variable
	}
	path := cmp.Or(string(c.CredentialFile), usual)
	if path == "" {
		return "", errors.New("there is nothing to log in with\nhint: " + hint)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("there is nothing to log in with: %w\nhint: %s", err, hint)
	}
	return strings.TrimSpace(string(text)), nil
}

func (c client) call(body map[string]string, hint string, path ...string) rest.Call {
	address, _ := url.JoinPath(c.Address+"/v1", path...) // the address has been parsed before
	return rest.Call{URL: address, Body: body, Hint: hint, Transport: c.transport, Authorize: func(request *http.Request, _ []byte) error {
		for name, value := range map[string]string{
			"X-Vault-Request": "true", "X-Vault-Token": c.token, "X-Vault-Namespace": cmp.Or(c.Namespace, os.Getenv("VAULT_NAMESPACE")),
		} {
			if value != "" {
				request.Header.Set(name, value)
			}
		}
		return nil
	}}
}

func newTransport() (*http.Transport, error) {
	config := &tls.Config{ServerName: os.Getenv("VAULT_TLS_SERVER_NAME")}
	if path := os.Getenv("VAULT_CACERT"); path != "" {
		text, _ := os.ReadFile(path) // no text holds no certificate
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("no certificate can be read from %s\nhint: set VAULT_CACERT to a PEM file", path)
		}
	}
	return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config}, nil
}
