// Package awskms wraps keys with AWS KMS. The SDK finds the credentials and signs. Start with New.
package awskms

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"

	"belay/settings"
	"belay/supervisor/audit/keys/rest"
)

// KMS is one key of the service.
type KMS struct {
	key, region, endpoint string
	credentials           aws.Credentials
}

// New goes through the SDK's usual chain of credentials.
func New(ctx context.Context, s settings.AWSKMS) (*KMS, error) {
	if s.Key == "" {
		return nil, errors.New("no key is named\nhint: set audit.key.aws_kms.key to a key's id, ARN or alias")
	}
	named, _ := arn.Parse(s.Key) // an id or an alias names no region
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(cmp.Or(s.Region, named.Region)), config.WithSharedConfigProfile(s.Profile))
	if err != nil {
		return nil, fmt.Errorf("%w\nhint: check the profile with `aws configure list`", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("no region is named\nhint: set audit.key.aws_kms.region, or AWS_REGION")
	}
	usual := "https://kms." + cfg.Region + ".amazonaws.com"
	if strings.HasPrefix(cfg.Region, "cn-") {
		usual += ".cn"
	}
	k := &KMS{key: s.Key, region: cfg.Region}
	if k.endpoint, err = rest.Endpoint(cmp.Or(s.Endpoint, os.Getenv("AWS_ENDPOINT_URL_KMS"), aws.ToString(cfg.BaseEndpoint), usual)); err != nil {
		return nil, err
	}
	if k.credentials, err = cfg.Credentials.Retrieve(ctx); err != nil {
		return nil, fmt.Errorf("%w\nhint: log in as you would for `aws kms list-keys`", err)
	}
	return k, nil
}

// Encrypt wraps a key.
func (k *KMS) Encrypt(ctx context.Context, plain []byte) ([]byte, error) {
	answer, err := k.call(ctx, "Encrypt", "Plaintext", plain)
	return answer.CiphertextBlob, err
}

// Decrypt unwraps it.
func (k *KMS) Decrypt(ctx context.Context, wrapped []byte) ([]byte, error) {
	answer, err := k.call(ctx, "Decrypt", "CiphertextBlob", wrapped)
	return answer.Plaintext, err
}

type answer struct{ CiphertextBlob, Plaintext []byte }

func (k *KMS) call(ctx context.Context, action, field string, data []byte) (answer, error) {
	return rest.Do[answer](ctx, rest.Call{
		URL:  k.endpoint + "/",
		Body: map[string]string{"KeyId": k.key, field: base64.StdEncoding.EncodeToString(data)},
		Hint: "check that you have kms:" + action + " on " + k.key + ", and that the log began with that key",
		Authorize: func(request *http.Request, body []byte) error {
			request.Header.Set("Content-Type", "application/x-amz-json-1.1")
			request.Header.Set("X-Amz-Target", "TrentService."+action)
			sum := sha256.Sum256(body)
			return v4.NewSigner().SignHTTP(ctx, k.credentials, request, hex.EncodeToString(sum[:]), "kms", k.region, time.Now())
		},
	})
}
