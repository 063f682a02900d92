package assets

import "embed"

// WebAuthn holds the page on which a security key is touched.
//
//go:embed webauthn
var WebAuthn embed.FS
