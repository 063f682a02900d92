// Package gcpkms wraps keys with Google's Cloud KMS. Start with New.
package gcpkms

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"strconv"

	"golang.org/x/oauth2/google"

	"belay/settings"
	"belay/supervisor/audit/keys/rest"
)

const scope = "https://www.googleapis.com/auth/cloudkms"

// KMS is one key of the service.
type KMS struct{ url, token string }

// New uses the Application Default Credentials.
func New(ctx context.Context, s settings.GCPKMS) (*KMS, error) {
	const form = "projects/*/locations/*/keyRings/*/cryptoKeys/*"
	if ok, _ := path.Match(form, s.Key); !ok {
		return nil, fmt.Errorf("%q is not a key's name\nhint: set audit.key.gcp_kms.key in the form %s", s.Key, form)
	}
	endpoint, err := rest.Endpoint(cmp.Or(s.Endpoint, "https://cloudkms.googleapis.com"))
	if err != nil {
		return nil, err
	}
	const hint = "\nhint: run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"
	source, err := google.DefaultTokenSource(ctx, scope)
	if err != nil {
		return nil, fmt.Errorf("%w"+hint, err)
	}
	// Not every kind of credential heeds the context.
	k, done := &KMS{url: endpoint + "/v1/" + s.Key}, make(chan error, 1)
	go func() {
		token, err := source.Token()
		if err == nil {
			k.token = token.AccessToken
		}
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%w"+hint, err)
	}
	return k, nil
}

type answer struct {
	Ciphertext    []byte `json:"ciphertext"`
	CiphertextCRC string `json:"ciphertextCrc32c"`
	Plaintext     []byte `json:"plaintext"`
	PlaintextCRC  string `json:"plaintextCrc32c"`
}

// Encrypt wraps a key.
func (k *KMS) Encrypt(ctx context.Context, plain []byte) ([]byte, error) {
	a, err := k.call(ctx, "encrypt", "plaintext", plain)
	return checked(a.Ciphertext, a.CiphertextCRC, err)
}

// Decrypt unwraps it.
func (k *KMS) Decrypt(ctx context.Context, wrapped []byte) ([]byte, error) {
	a, err := k.call(ctx, "decrypt", "ciphertext", wrapped)
	return checked(a.Plaintext, a.PlaintextCRC, err)
}

func (k *KMS) call(ctx context.Context, method, field string, data []byte) (answer, error) {
	return rest.Do[answer](ctx, rest.Call{
		URL:       k.url + ":" + method,
		Body:      map[string]string{field: base64.StdEncoding.EncodeToString(data), field + "Crc32c": checksum(data)},
		Authorize: rest.Bearer(k.token),
		Hint:      "check that you have roles/cloudkms.cryptoKeyEncrypterDecrypter on the key, and that the log began with that key",
	})
}

func checksum(data []byte) string {
	return strconv.FormatUint(uint64(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))), 10)
}

func checked(data []byte, sum string, err error) ([]byte, error) {
	if err == nil && sum != checksum(data) {
		return nil, errors.New("its answer was damaged on the way\nhint: try again")
	}
	return data, err
}
