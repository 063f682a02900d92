// Package keys finds the audit log's key: in a file that belay made, in a
// variable, or with one of the services in its subpackages. Start with Load.
package keys

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"belay/settings"
	"belay/supervisor/audit/keys/awskms"
	"belay/supervisor/audit/keys/azurekv"
	"belay/supervisor/audit/keys/gcpkms"
	"belay/supervisor/audit/keys/vault"
	"belay/supervisor/model/dlp"
)

// Variable holds the key if it is set, and the settings name no other source.
const Variable = "BELAY_AUDIT_KEY"

// minLength is the least length of a key, in bytes.
const minLength = 32

// patience bounds the whole exchange with a service.
const patience = 30 * time.Second

// ErrMissing says that a file which holds the key is not there.
var ErrMissing = errors.New("the audit log's key is missing")

// Options say which key to load.
type Options struct {
	Source settings.AuditKey
	// StateDir holds a local key. LogDir holds a wrapped one, which may travel with its log.
	StateDir, LogDir string
	// Create allows a key of belay's own making to be made.
	Create bool
}

// Load returns the key. It never falls back from one source to another.
func Load(ctx context.Context, o Options) ([]byte, error) {
	name, fetch := o.provider(ctx)
	text, err := fetch()
	if text = strings.TrimSpace(text); err == nil && len(text) < minLength {
		err = fmt.Errorf("it has %d bytes, and needs %d\nhint: make one with `openssl rand -hex 32`", len(text), minLength)
	}
	if err != nil {
		return nil, fmt.Errorf("get the audit key from %s: %w", name, err)
	}
	return []byte(text), nil
}

func (o Options) provider(ctx context.Context) (name string, fetch func() (string, error)) {
	remote := func(call func(context.Context) (string, error)) func() (string, error) {
		return func() (string, error) {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			return call(ctx)
		}
	}
	switch s := o.Source; {
	case s.AWS != nil:
		return "AWS KMS", remote(func(ctx context.Context) (string, error) {
			kms, err := awskms.New(ctx, *s.AWS)
			if err != nil {
				return "", err
			}
			return o.unwrap(ctx, "aws_kms", kms)
		})
	case s.GCP != nil:
		return "Cloud KMS", remote(func(ctx context.Context) (string, error) {
			kms, err := gcpkms.New(ctx, *s.GCP)
			if err != nil {
				return "", err
			}
			return o.unwrap(ctx, "gcp_kms", kms)
		})
	case s.Azure != nil:
		return "Azure Key Vault", remote(func(ctx context.Context) (string, error) { return azurekv.Read(ctx, *s.Azure) })
	case s.Vault != nil:
		return "Vault", remote(func(ctx context.Context) (string, error) { return vault.Read(ctx, *s.Vault) })
	case s.Env != "":
		return "$" + s.Env, func() (string, error) { return fromVariable(s.Env) }
	}
	if _, set := lookup(Variable); set {
		return "$" + Variable, func() (string, error) { return fromVariable(Variable) }
	}
	path := filepath.Join(o.StateDir, localFile)
	return path, func() (string, error) { return o.local(path) }
}

func fromVariable(name string) (string, error) {
	if value, set := lookup(name); set {
		return value, nil
	}
	return "", errors.New("it is not set\nhint: set it, or change audit.key in config.yaml")
}

// withdrawn holds the variables that Withdraw took out of the environment.
var withdrawn sync.Map

// Withdraw takes any variable that holds a key out of this process's environment,
// and keeps it for Load. No child, flag or policy can then pass it on.
func Withdraw(source settings.AuditKey) {
	for _, name := range []string{Variable, source.Env} {
		if value, set := os.LookupEnv(name); set {
			withdrawn.Store(name, value)
			dlp.Withhold(value)
			_ = os.Unsetenv(name) // it cannot fail on Linux
		}
	}
}

func lookup(name string) (value string, set bool) {
	if value, set = os.LookupEnv(name); !set {
		kept, _ := withdrawn.Load(name)
		value, set = kept.(string)
	}
	return value, set
}
