// Package rest makes the few JSON calls that the key services need. Start with Do.
package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

const (
	maxAnswer = 1 << 20
	// maxQuote bounds what an error repeats of a service's refusal.
	maxQuote = 400
	attempts = 3
	backOff  = 200 * time.Millisecond
)

// Call is a GET, or a POST if it has a body.
type Call struct {
	URL  string
	Body map[string]string
	// Authorize adds the credentials to each attempt.
	Authorize func(request *http.Request, body []byte) error
	// Transport may be nil.
	Transport http.RoundTripper
	// Hint says what to check if the service refuses.
	Hint string
}

// Endpoint checks a service's address, and returns it with no slash at its end.
// A key crosses no network in the clear.
func Endpoint(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || !isPrivate(u) {
		return "", errors.New("its address is not an https URL\nhint: write https://HOST; plain http is for localhost alone")
	}
	return strings.TrimRight(address, "/"), nil
}

func isPrivate(u *url.URL) bool {
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost")
}

// Do makes the call and decodes its answer. It tries again if the service is busy.
func Do[T any](ctx context.Context, c Call) (answer T, err error) {
	var status int
	var text []byte
	for attempt := 1; ; attempt++ {
		if status, text, err = c.attempt(ctx); err != nil {
			return answer, fmt.Errorf("%w\nhint: check the service's address under audit.key in config.yaml, and that it can be reached", err)
		}
		if attempt == attempts || status != http.StatusTooManyRequests && status < http.StatusInternalServerError {
			break
		}
		time.Sleep(time.Duration(attempt) * backOff)
	}
	if status != http.StatusOK {
		quote := strings.Join(strings.Fields(string(text[:min(len(text), maxQuote)])), " ")
		return answer, fmt.Errorf("it answered %d: %s\nhint: %s", status, quote, c.Hint)
	}
	// A decoder's error could quote the key.
	if json.Unmarshal(text, &answer) != nil {
		return answer, errors.New("its answer is not what its API describes\nhint: check the service's address under audit.key in config.yaml")
	}
	return answer, nil
}

func (c Call) attempt(ctx context.Context) (status int, text []byte, err error) {
	method, body := http.MethodGet, []byte(nil)
	if c.Body != nil {
		method = http.MethodPost
		if body, err = json.Marshal(c.Body); err != nil {
			return 0, nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if err := c.Authorize(request, body); err != nil {
		return 0, nil, err
	}
	// A standby Vault sends its clients on to the active one.
	client := http.Client{Transport: c.Transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > 1 || next.Response.StatusCode != http.StatusTemporaryRedirect || !isPrivate(next.URL) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	text, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return response.StatusCode, text, err
}

// Bearer authorizes with an OAuth token.
func Bearer(token string) func(*http.Request, []byte) error {
	return func(request *http.Request, _ []byte) error {
		request.Header.Set("Authorization", "Bearer "+token)
		return nil
	}
}
