// Package webauthn is the factor of a security key, which is touched on a page
// that belay serves on localhost. Start with Server.Open.
package webauthn

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"belay/approval/enrol"
	"belay/assets"
	"belay/internal/ownport"
)

const (
	maxBody        = 64 << 10
	maxConnections = 32
	patience       = 10 * time.Second
)

var errOver = errors.New("this link has been used, or its request no longer waits")

// Server serves the pages. It listens only while a link is open.
type Server struct {
	Store enrol.Store
	// Port is the one to listen on if it is free. With 0, any will do.
	Port uint16

	mu sync.Mutex
	// open is keyed by the hash of each link's token, so that a look-up takes no telling time.
	open  map[string]*ceremony
	bound uint16
	stop  func()
	// draining counts the servers that are still sending their last replies.
	draining sync.WaitGroup
}

// Open returns a link that works until its ceremony is over or ctx ends.
func (s *Server) Open(ctx context.Context, c Ceremony) (link string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop == nil {
		if err := s.listen(); err != nil {
			return "", fmt.Errorf("serve the page for the security key: %w", err)
		}
	}
	token := rand.Text()
	s.open[enrol.Hash(token)] = &ceremony{Ceremony: c}
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.open, enrol.Hash(token)); len(s.open) == 0 {
			s.halt()
		}
	})
	return fmt.Sprintf("http://%s:%d/%s", relyingParty, s.bound, token), nil
}

// Close ends every link, and returns once the last reply has been sent.
func (s *Server) Close() {
	s.mu.Lock()
	s.halt()
	s.mu.Unlock()
	s.draining.Wait()
}

func (s *Server) halt() {
	if s.stop != nil {
		s.stop()
	}
	s.stop, s.open = nil, nil
}

// bind takes the port on both loopbacks: a browser tries ::1 first, where another program could answer.
func (s *Server) bind() ([]net.Listener, error) {
	var err error
	for _, port := range []uint16{s.Port, 0, 0, 0} {
		var four *ownport.Listener
		if four, err = ownport.Listen("127.0.0.1", port); err != nil {
			continue
		}
		s.bound = four.Port
		var six net.Listener
		switch six, err = net.Listen("tcp", fmt.Sprintf("[::1]:%d", four.Port)); {
		case err == nil:
			return []net.Listener{six, four}, nil
		case !errors.Is(err, syscall.EADDRINUSE):
			return []net.Listener{four}, nil // there is no IPv6
		}
		_ = four.Close()
	}
	return nil, err
}

func (s *Server) listen() error {
	listeners, err := s.bind()
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: s.handler(), ReadTimeout: patience, WriteTimeout: patience, MaxHeaderBytes: maxBody, ErrorLog: log.New(io.Discard, "", 0),
	}
	server.SetKeepAlivesEnabled(false)
	for _, l := range listeners {
		go func() { _ = server.Serve(netutil.LimitListener(l, maxConnections)) }()
	}
	s.open = map[string]*ceremony{}
	s.stop = func() {
		for _, l := range listeners {
			_ = l.Close() // at once, so that the next link can have the same port
		}
		s.draining.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
			defer cancel()
			_ = server.Shutdown(ctx)
			_ = server.Close()
		})
	}
	return nil
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, file := range map[string]string{"/{token}": "page.html", "/page.js": "page.js", "/page.css": "page.css"} {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			http.ServeFileFS(w, r, assets.WebAuthn, "webauthn/"+file)
		})
	}
	mux.Handle("GET /{token}/page", s.step(func(c *ceremony, _ string, _ []byte) ([]byte, error) {
		return json.Marshal(struct {
			Page
			Enrol bool `json:"enrol"`
			// Left spares the page from trusting its own clock, which may be another machine's.
			Left int64 `json:"left_ms"`
		}{c.Page, c.Enrol != "", time.Until(c.Page.Deadline).Milliseconds()})
	}))
	mux.Handle("POST /{token}/begin", s.step(func(c *ceremony, origin string, _ []byte) ([]byte, error) {
		return c.begin(s.Store, origin)
	}))
	mux.Handle("POST /{token}/finish", s.step(func(c *ceremony, origin string, body []byte) ([]byte, error) {
		key, err := c.finish(s.Store, origin, bytes.NewReader(body))
		if err == nil {
			err = c.Done(key)
		}
		c.over = err == nil
		return []byte("{}"), err
	}))
	mux.Handle("POST /{token}/refuse", s.step(func(c *ceremony, _ string, _ []byte) ([]byte, error) {
		c.over = true
		return []byte("{}"), c.Refuse()
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy":    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'",
			"Cross-Origin-Opener-Policy": "same-origin", "Referrer-Policy": "same-origin", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		// Any other name is a site that has pointed its own at this machine.
		if (&url.URL{Host: r.Host}).Hostname() != relyingParty || !slices.Contains([]string{"", originOf(r)}, r.Header.Get("Origin")) {
			http.Error(w, "open this page as http://localhost", http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// originOf is the page's origin as the browser has it: behind a forward, the
// port is not the one bound. A page on another port of localhost cannot set it.
func originOf(r *http.Request) string { return "http://" + r.Host }

// step runs one step of the ceremony that the link names.
func (s *Server) step(do func(c *ceremony, origin string, body []byte) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
		if err != nil {
			http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
			return
		}
		s.mu.Lock()
		c := s.open[enrol.Hash(r.PathValue("token"))]
		s.mu.Unlock()
		if c != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
		}
		if c == nil || c.over {
			http.Error(w, errOver.Error(), http.StatusGone)
			return
		}
		reply, err := do(c, originOf(r), body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(reply)
	}
}
