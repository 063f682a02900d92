package rest

import "testing"

func TestOnlyLoopbackGoesWithoutTLS(t *testing.T) {
	for address, want := range map[string]string{
		"https://vault.example.com/": "https://vault.example.com", "http://127.0.0.1:8200": "http://127.0.0.1:8200", "http://localhost:1": "http://localhost:1",
		"http://vault.example.com": "", "http://localhost.example.com": "", "vault.example.com": "", "https://me:secret@example.com": "", "": "",
	} {
		if got, err := Endpoint(address); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", address, got, err)
		}
	}
}
