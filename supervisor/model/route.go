package model

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"belay/policy/host"
)

// Port is where the proxy answers on the sandbox's loopback. No dev server wants it.
const Port = 842

// route is one upstream, and the keys that may go to it.
type route struct {
	// name is the first segment of the route's URL inside.
	name string
	base *url.URL
	host string
	port uint16
	// chosen says that the upstream is the agent's own provider, or one that the user set.
	chosen bool
	// keys are the variables whose stand-ins are swapped.
	keys []string
	// subscription, if set, takes the requests that carry a ChatGPT login.
	subscription *route
}

func newRoute(name, base string) (*route, error) {
	parsed, err := url.Parse(strings.TrimRight(strings.TrimSpace(base), "/"))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, fmt.Errorf("the base URL for %s is not an http or https URL\nhint: write it as https://host/path", name)
	}
	r := &route{name: name, base: parsed}
	if r.host, err = host.Normalize(parsed.Hostname()); err != nil {
		return nil, fmt.Errorf("the base URL for %s: %w", name, err)
	}
	if host.IsLocal(r.host) {
		r.host = host.Local
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme]), 10, 16)
	if err != nil {
		return nil, fmt.Errorf("the base URL for %s has no valid port\nhint: a port is a number up to 65535", name)
	}
	r.port = uint16(port)
	return r, nil
}

// inside is the base URL that the agent is given.
func (r *route) inside() string { return fmt.Sprintf("http://127.0.0.1:%d/%s", Port, r.name) }

func (r *route) isAt(name string, port uint16) bool { return r.host == name && r.port == port }

// target is the upstream's URL for a path beneath the base.
func (r *route) target(rest, query string) *url.URL {
	target := &url.URL{Scheme: r.base.Scheme, Host: r.base.Host, Path: r.base.Path + rest}
	target.RawQuery = strings.Trim(r.base.RawQuery+"&"+query, "&")
	return target
}

// pick finds a request's route, and its path beneath that. A connection to the
// proxy names the route first; one that was meant for an upstream holds its base path.
func pick(routes []*route, to caller, request *http.Request) (found *route, rest string) {
	requested := cmp.Or(request.URL.Path, "/")
	// A key must not follow ".." to another tenant's path on the same host.
	if path.Clean(requested) != strings.TrimSuffix(requested, "/") && requested != "/" || strings.ContainsAny(requested, `\;`) {
		return nil, ""
	}
	for _, r := range routes {
		prefix := "/" + r.name
		if !to.isProxy() {
			prefix = r.base.Path
		}
		if after, ok := strings.CutPrefix(requested, prefix); ok && (after == "" || after[0] == '/') && (to.isProxy() || r.isAt(to.host, to.port)) {
			// Where routes share an upstream, the key tells them apart.
			if found == nil || r.hasStandIn(request) {
				found, rest = r, after
			}
		}
	}
	if found == nil && !to.isProxy() {
		bare := *routes[slices.IndexFunc(routes, func(r *route) bool { return r.isAt(to.host, to.port) })]
		bare.base, bare.keys = &url.URL{Scheme: bare.base.Scheme, Host: bare.base.Host}, nil
		return &bare, requested
	}
	if found != nil && found.subscription != nil && request.Header.Get("Chatgpt-Account-Id") != "" {
		found = found.subscription
	}
	return found, rest
}
