// Package api is the REST API of a run with --approval api, as openapi.yaml
// describes it. Start with Listen.
package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"belay/approval/enrol"
	"belay/checkpoint"
	"belay/internal/ownport"
	"belay/settings"
	"belay/supervisor/control"
	"belay/supervisor/event"
)

const (
	maxBody        = 256 << 10
	maxHeader      = 32 << 10
	maxConnections = 256
	// patience is how long a client may take to send a request, or to take one write.
	patience = 10 * time.Second
)

// Config is what the API serves, and how.
type Config struct {
	Settings settings.API
	// ConfigDir is where relative paths start. No sandbox sees it.
	ConfigDir  string
	Enrolments enrol.Store

	Desk   *control.Desk
	Events *event.Feed
	// Submit decides a caller's request as one from the sandbox would be, and returns its event.
	Submit func(ctx context.Context, s Submission, by string) (event.Event, error)
	Marks  func() ([]checkpoint.Mark, error)
	Mark   func(ctx context.Context, label string) (checkpoint.Mark, error)
	Policy func() (Policy, error)
	// SetPolicy replaces the policy's file and puts it in force.
	SetPolicy func(ctx context.Context, text, by string) error
}

// Server is a listening API.
type Server struct {
	Config
	// URL is where it listens.
	URL string

	tokens *tokens
	limits limits
	http   *http.Server
	// stop ends the calls that wait.
	stop context.CancelFunc
}

// Listen starts the API. It refuses settings under which nobody could call it, or anybody could listen in.
func Listen(c Config) (*Server, error) { return listen(c, patience) }

func listen(c Config, patience time.Duration) (*Server, error) {
	s := &Server{Config: c}
	host, port, err := address(c.Settings)
	if err != nil {
		return nil, err
	}
	secure, err := s.loadTLS()
	if err != nil {
		return nil, err
	}
	if err := s.prepareAuth(); err != nil {
		return nil, err
	}
	own, err := ownport.Listen(host, port)
	if err != nil {
		return nil, fmt.Errorf("serve the API: %w\nhint: set api.listen in config.yaml to a free port; 0 is any", err)
	}
	listener, scheme := netutil.LimitListener(own, maxConnections), "http"
	if secure != nil {
		listener, scheme = tls.NewListener(listener, secure), "https"
	}
	s.URL = scheme + "://" + own.Addr().String()
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler: s.handler(), ReadTimeout: patience, WriteTimeout: patience, MaxHeaderBytes: maxHeader,
		BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() { _ = s.http.Serve(listener) }()
	return s, nil
}

// Close lets the last replies out, and ends every connection.
func (s *Server) Close() error {
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) == nil {
		return nil
	}
	return s.http.Close()
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

func address(s settings.API) (host string, port uint16, err error) {
	host, text, err := net.SplitHostPort(s.Listen)
	number, notPort := strconv.ParseUint(text, 10, 16)
	switch {
	case err != nil || notPort != nil:
		return "", 0, fmt.Errorf("api.listen is %q, which is no host and port\nhint: write it as 127.0.0.1:7433", s.Listen)
	case !isLoopback(host) && s.TLS == settings.TLS{}:
		return "", 0, fmt.Errorf("will not serve the API on %s without TLS\nhint: set api.tls.cert and api.tls.key, or listen on 127.0.0.1", s.Listen)
	}
	return host, uint16(number), nil
}

func (s *Server) loadTLS() (*tls.Config, error) {
	files := s.Settings.TLS
	if files == (settings.TLS{}) {
		return nil, nil
	}
	if files.Cert == "" || files.Key == "" {
		return nil, errors.New("api.tls names only one file\nhint: set both cert and key")
	}
	path := func(name string) string {
		if !filepath.IsAbs(name) {
			name = filepath.Join(s.ConfigDir, name)
		}
		return settings.RealPath(name)
	}
	if !strings.HasPrefix(path(files.Key), s.ConfigDir+"/") {
		return nil, fmt.Errorf("the API's key %s is where a policy could open it to the agent\nhint: move it into %s", path(files.Key), s.ConfigDir)
	}
	pair, err := tls.LoadX509KeyPair(path(files.Cert), path(files.Key))
	if err != nil {
		return nil, fmt.Errorf("api.tls: %w\nhint: name a certificate and its key, both in PEM", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}
