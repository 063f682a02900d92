package settings

import (
	"errors"
	"fmt"

	"belay/internal/yamlfile"
)

// minRotateSize keeps a slip of the unit from making a file of each record.
const minRotateSize = 4 << 10

// Audit holds the settings for the audit log.
type Audit struct {
	// RotateSize is the size at which a file is set aside and another begun.
	RotateSize yamlfile.Bytes `yaml:"rotate_size"`
	// MaxSize and MaxAge bound the runs that are kept. 0 is no limit.
	MaxSize yamlfile.Bytes `yaml:"max_size"`
	MaxAge  Age            `yaml:"max_age"`
	Key     AuditKey       `yaml:"key"`
}

// AuditKey names at most one source of the log's key.
type AuditKey struct {
	// Env is the name of a variable.
	Env   string         `yaml:"env"`
	AWS   *AWSKMS        `yaml:"aws_kms"`
	GCP   *GCPKMS        `yaml:"gcp_kms"`
	Azure *AzureKeyVault `yaml:"azure_key_vault"`
	Vault *Vault         `yaml:"vault"`
}

// AWSKMS is a symmetric key in AWS KMS, by its id, ARN or alias.
type AWSKMS struct {
	Key      string `yaml:"key"`
	Region   string `yaml:"region"`
	Profile  string `yaml:"profile"`
	Endpoint string `yaml:"endpoint"`
}

// GCPKMS is a symmetric key in Cloud KMS, by its resource name.
type GCPKMS struct {
	Key      string `yaml:"key"`
	Endpoint string `yaml:"endpoint"`
}

// AzureKeyVault is a secret in Azure Key Vault.
type AzureKeyVault struct {
	URL     string `yaml:"url"`
	Secret  string `yaml:"secret"`
	Version string `yaml:"version"`
}

// Vault is a field of a secret in HashiCorp Vault's KV engine, and the way to log in.
type Vault struct {
	Address   string `yaml:"address"`
	Namespace string `yaml:"namespace"`
	Mount     string `yaml:"mount"`
	Path      string `yaml:"path"`
	Field     string `yaml:"field"`
	KVVersion uint32 `yaml:"kv_version"`
	Auth      string `yaml:"auth" enum:"token,approle,kubernetes"`
	AuthMount string `yaml:"auth_mount"`
	// Role is AppRole's role id, or Kubernetes auth's role.
	Role string `yaml:"role"`
	// CredentialFile holds the token, the secret id or the service account's token.
	CredentialFile Folder `yaml:"credential_file"`
}

func defaultAudit() Audit {
	return Audit{RotateSize: 64 << 20, MaxSize: 1 << 30, MaxAge: Age(90 * day)}
}

func (a Audit) check() error {
	sources := 0
	for _, set := range []bool{a.Key.Env != "", a.Key.AWS != nil, a.Key.GCP != nil, a.Key.Azure != nil, a.Key.Vault != nil} {
		if set {
			sources++
		}
	}
	switch {
	case sources > 1:
		return errors.New("audit.key names more than one source\nhint: keep one of env, aws_kms, gcp_kms, azure_key_vault and vault")
	case a.RotateSize < minRotateSize:
		return fmt.Errorf("audit.rotate_size is %v\nhint: write at least %v", a.RotateSize, yamlfile.Bytes(minRotateSize))
	default:
		return nil
	}
}
