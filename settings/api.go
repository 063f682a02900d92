package settings

// API holds the settings for a run with --approval api.
type API struct {
	// Listen is a host and a port. Any host but the loopback needs TLS.
	Listen string `yaml:"listen"`
	TLS    TLS    `yaml:"tls"`
	Auth   string `yaml:"auth" enum:"key,oidc,hybrid"`
	OIDC   OIDC   `yaml:"oidc"`
}

// TLS names PEM files. A relative path starts at the config folder.
type TLS struct {
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

// OIDC says whose tokens the API takes, and what their groups may do.
type OIDC struct {
	Issuer      string `yaml:"issuer"`
	Audience    string `yaml:"audience"`
	GroupsClaim string `yaml:"groups_claim"`
	// AllowedGroups, if not empty, lists the groups of which a caller must be in one.
	AllowedGroups []string `yaml:"allowed_groups"`
	Roles         Roles    `yaml:"roles"`
}

// Roles lists the groups that have each role.
type Roles struct {
	Agent    []string `yaml:"agent"`
	Approver []string `yaml:"approver"`
	Admin    []string `yaml:"admin"`
}

func defaultAPI() API {
	return API{Listen: "127.0.0.1:0", Auth: "key", OIDC: OIDC{GroupsClaim: "groups"}}
}
