package model

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"belay/supervisor/model/dlp"
)

// minHiddenKey is the length below which a key is a word such as "none", and is not looked for.
const minHiddenKey = 16

// StandIn is what the agent holds in place of a variable's key. It is the same
// in every run, since Claude Code asks about each key that it has not seen.
func StandIn(variable string) string {
	return "belay-stand-in-for-" + strings.ToLower(strings.ReplaceAll(variable, "_", "-"))
}

// keyHeaders are the only places where a stand-in is swapped. An upstream might echo any other.
func keyHeaders() []string {
	return []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key"}
}

func presented(request *http.Request) []string {
	keys := []string{request.URL.Query().Get("key")}
	for _, name := range keyHeaders() {
		value := request.Header.Get(name)
		keys = append(keys, value[strings.LastIndexByte(value, ' ')+1:])
	}
	return keys
}

func (r *route) hasStandIn(request *http.Request) bool {
	keys := presented(request)
	return slices.ContainsFunc(r.keys, func(variable string) bool { return slices.Contains(keys, StandIn(variable)) })
}

// swapKeys puts the route's real keys in the place of their stand-ins, and
// returns them. Any other credential is the agent's own, and passes as it is.
func (p *Proxy) swapKeys(r *route, request *http.Request) (swapped []string, err error) {
	for _, variable := range r.keys {
		standIn := StandIn(variable)
		if !slices.Contains(presented(request), standIn) {
			continue
		}
		key, err := p.key(variable)
		if err != nil {
			return nil, err
		}
		swapped = append(swapped, key)
		for _, name := range keyHeaders() {
			if scheme, ok := strings.CutSuffix(request.Header.Get(name), standIn); ok && (scheme == "" || strings.EqualFold(scheme, "Bearer ")) {
				request.Header.Set(name, scheme+key)
			}
		}
		pairs := strings.Split(request.URL.RawQuery, "&")
		if i := slices.Index(pairs, "key="+standIn); i >= 0 {
			pairs[i] = "key=" + url.QueryEscape(key)
			request.URL.RawQuery = strings.Join(pairs, "&")
		}
	}
	if user := r.base.User; user != nil && request.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return slices.DeleteFunc(swapped, func(key string) bool { return len(key) < minHiddenKey }), nil
}

// key asks the keyring once, and again only after a failure.
func (p *Proxy) key(variable string) (string, error) {
	p.keysMu.Lock()
	defer p.keysMu.Unlock()
	if p.keys[variable] == "" {
		key, err := p.stored.Get(variable)
		if err != nil {
			return "", err
		}
		if key == "" {
			return "", fmt.Errorf("belay has no key for %s\nhint: set the variable, or run belay secret set %[1]s", variable)
		}
		p.keys[variable] = key
		dlp.Withhold(key)
	}
	return p.keys[variable], nil
}

// starOut covers the keys in place, so that lengths hold.
func starOut(text []byte, keys []string) (found bool) {
	for _, key := range keys {
		for at := bytes.Index(text, []byte(key)); at >= 0; at = bytes.Index(text, []byte(key)) {
			copy(text[at:], bytes.Repeat([]byte("*"), len(key)))
			if found = true; strings.Trim(key, "*") == "" {
				break
			}
		}
	}
	return found
}

// keyFilter keeps a key that an upstream echoes from reaching the sandbox. It
// holds back only what could be the start of one.
type keyFilter struct {
	from  io.Reader
	keys  []string
	held  []byte
	ready int
	err   error
}

func (f *keyFilter) Read(p []byte) (int, error) {
	for f.ready == 0 && f.err == nil && len(p) > 0 {
		var n int
		n, f.err = f.from.Read(p)
		f.held = append(f.held, p[:n]...)
		starOut(f.held, f.keys)
		f.ready = len(f.held)
		for _, key := range f.keys {
			for size := min(len(key)-1, len(f.held)); size > 0 && f.err == nil; size-- {
				if start := len(f.held) - size; string(f.held[start:]) == key[:size] {
					f.ready = min(f.ready, start)
					break
				}
			}
		}
	}
	n := copy(p, f.held[:f.ready])
	if f.held, f.ready = append(f.held[:0], f.held[n:]...), f.ready-n; f.ready > 0 {
		return n, nil
	}
	return n, f.err
}
