// Package azurekv reads a secret from Azure Key Vault. Start with Read.
package azurekv

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"belay/settings"
	"belay/supervisor/audit/keys/rest"
)

const apiVersion = "7.4"

// Read returns the secret's value. It logs in through DefaultAzureCredential's chain.
func Read(ctx context.Context, s settings.AzureKeyVault) (string, error) {
	if s.URL == "" || s.Secret == "" {
		return "", errors.New("no secret is named\nhint: set url and secret under audit.key.azure_key_vault")
	}
	endpoint, err := rest.Endpoint(s.URL)
	if err != nil {
		return "", err
	}
	token, err := logIn(ctx, endpoint)
	if err != nil {
		return "", fmt.Errorf("%w\nhint: run `az login`, or set the AZURE_ variables of a service principal", err)
	}
	secret, err := rest.Do[struct{ Value string }](ctx, rest.Call{
		URL:       endpoint + "/secrets/" + url.PathEscape(s.Secret) + "/" + url.PathEscape(s.Version) + "?api-version=" + apiVersion,
		Authorize: rest.Bearer(token),
		Hint:      "check that the secret " + s.Secret + " exists, and that you have the role Key Vault Secrets User",
	})
	return secret.Value, err
}

func logIn(ctx context.Context, endpoint string) (string, error) {
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return "", err
	}
	// Each of Azure's clouds wants tokens for its own domain.
	domain := "vault.azure.net"
	for _, other := range []string{"vault.azure.cn", "vault.usgovcloudapi.net"} {
		if strings.HasSuffix(endpoint, "."+other) {
			domain = other
		}
	}
	token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://" + domain + "/.default"}})
	return token.Token, err
}
