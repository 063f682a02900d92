package assets

import _ "embed"

// The pattern tables of the secret scanner, whose format dlp/secrets.txt describes.
var (
	//go:embed dlp/secrets.txt
	SecretPatterns string
	//go:embed dlp/mask.txt
	MaskPatterns string
	//go:embed dlp/injection.txt
	InjectionPatterns string
)

// Prices is the built-in price table for models.
//
//go:embed prices.yaml
var Prices []byte
