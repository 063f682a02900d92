package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"belay/supervisor/rpc"
)

// goodbyePatience bounds the request that ends a session.
const goodbyePatience = 2 * time.Second

// Remote is a server that speaks streamable HTTP.
type Remote struct {
	URL *url.URL
	// Header is added to each request.
	Header    http.Header
	Transport http.RoundTripper
}

// ParseURL accepts a server's endpoint.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the server's address is no URL\nhint: write it as https://example.com/mcp")
	}
	return u, nil
}

// do follows redirects within the server's origin alone: one passed on would lead the client round belay.
func (r Remote) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	maps.Copy(header, r.Header)
	client := http.Client{Transport: r.Transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Scheme != r.URL.Scheme || next.URL.Host != r.URL.Host || len(via) > 3 {
			return fmt.Errorf("it redirects to %s, which must be given as its address", next.URL.Host)
		}
		return nil
	}}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// The URL may hold a key.
		return nil, fmt.Errorf("reach %s: %w", r.URL.Host, failure.Err)
	}
	if err == nil && response.StatusCode/100 == 3 {
		return nil, errors.Join(fmt.Errorf("%s answered %d", r.URL.Host, response.StatusCode), response.Body.Close())
	}
	return response, err
}

// bridge makes a remote server look like one on stdio.
type bridge struct {
	Remote
	client *rpc.Stream

	mu               sync.Mutex
	session, version string
}

// Bridge posts each of a client's messages, and sends it what comes back. It
// returns when the client has ended and had its answers.
func (r Remote) Bridge(ctx context.Context, client *rpc.Stream) {
	b := &bridge{Remote: r, client: client}
	listening, stop := context.WithCancel(ctx)
	var requests, streams sync.WaitGroup
	for m, err := range client.Messages() {
		switch {
		case err != nil:
			client.Send(rpc.Refusal(m, err))
		case m.Method == "subscriptions/listen":
			streams.Go(func() { b.post(listening, m) })
		case m.ID != nil && m.Method != "" && m.Method != "initialize":
			requests.Go(func() { b.post(ctx, m) })
		default:
			// What follows depends on these.
			if b.post(ctx, m); m.Method == "notifications/initialized" {
				streams.Go(func() { _, _ = b.exchange(listening, http.MethodGet, rpc.Message{}) }) // a server need offer no such stream
			}
		}
	}
	requests.Wait()
	stop()
	streams.Wait()
	if b.session != "" {
		ctx, cancel := context.WithTimeout(ctx, goodbyePatience)
		defer cancel()
		_, _ = b.exchange(ctx, http.MethodDelete, rpc.Message{}) // it expires otherwise
	}
	client.End()
}

func (b *bridge) post(ctx context.Context, m rpc.Message) {
	if answered, err := b.exchange(ctx, http.MethodPost, m); !answered && m.ID != nil && m.Method != "" {
		b.client.Send(rpc.Failure(m.ID, cmp.Or(err, errors.New("the server sent no answer"))))
	}
}

func (b *bridge) header(m rpc.Message) http.Header {
	b.mu.Lock()
	defer b.mu.Unlock()
	header := http.Header{"Accept": {jsonType + ", " + eventsType}, "Content-Type": {jsonType}}
	values := map[string]string{sessionHeader: b.session, versionHeader: b.version}
	// The revisions that have no sessions name themselves in each request, and repeat parts of it in headers.
	if version := m.Params.Get("_meta").Get("io.modelcontextprotocol/protocolVersion").Text(); version != nil {
		values[versionHeader], values["Mcp-Method"], values["Mcp-Name"] = string(version), m.Method, string(m.Params.Get("name", "uri").Text())
	}
	for name, value := range values {
		if value != "" {
			header.Set(name, value)
		}
	}
	return header
}

// exchange passes on all that a request brings, up to its answer.
func (b *bridge) exchange(ctx context.Context, method string, m rpc.Message) (answered bool, err error) {
	response, err := b.do(ctx, method, b.header(m), m.Raw)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if mediaType(response.Header) == eventsType {
		return b.passEvents(m, response.Header, response.Body)
	}
	got, err := readBody(response.Body)
	if response.StatusCode >= http.StatusBadRequest && (err != nil || got.ID == nil) {
		return false, fmt.Errorf("%s answered %d %s", b.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
	}
	return err == nil && b.pass(m, response.Header, got), err
}

func (b *bridge) passEvents(m rpc.Message, header http.Header, body io.Reader) (answered bool, fault error) {
	for e, err := range serverEvents(body) {
		if err != nil {
			return false, err
		}
		if len(e.data) == 0 {
			continue
		}
		if got, err := rpc.Parse(e.data); err != nil {
			fault = err
		} else if b.pass(m, header, got) {
			return true, nil
		}
	}
	return false, fault
}

// pass reports whether what came is the answer to m.
func (b *bridge) pass(m rpc.Message, header http.Header, got rpc.Message) bool {
	answers := got.Method == "" && m.ID != nil && rpc.Key(got.ID) == rpc.Key(m.ID)
	if answers && m.Method == "initialize" {
		b.mu.Lock()
		b.session, b.version = header.Get(sessionHeader), string(got.Result.Get("protocolVersion").Text())
		b.mu.Unlock()
	}
	b.client.Send(rpc.OneLine(got.Raw))
	return answers
}
