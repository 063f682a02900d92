// Package registry finds the package registries of the user's own tools: first
// in the environment and the tools' settings in home, then by asking the tools
// for their defaults. Nothing that the sandbox can write has a say. Start with New.
package registry

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"belay/internal/yamlfile"
	"belay/policy/host"
	"belay/settings"
)

// Options describe the user's side of the sandbox.
type Options struct {
	Environ []string
	Home    string
	// Exposed reports whether the sandbox can write to a path.
	Exposed func(path string) bool
}

// Finder looks nothing up until it is first asked, and each thing once.
type Finder struct {
	Options
	ctx     context.Context
	written func() []host.Pattern
	answers func() []*answer
}

// answer is what one tool says, once done has closed.
type answer struct {
	done  chan struct{}
	hosts []host.Pattern
}

// New returns a finder whose tools are stopped when ctx ends.
func New(ctx context.Context, o Options) *Finder {
	f := &Finder{Options: o, ctx: ctx}
	f.written = sync.OnceValue(func() (hosts []host.Pattern) {
		for _, t := range f.tools() {
			hosts = append(hosts, patterns(f.settingsOf(t))...)
		}
		return hosts
	})
	f.answers = sync.OnceValue(func() (answers []*answer) {
		for _, t := range f.tools() {
			if t.ask == nil || slices.ContainsFunc(t.files, f.exposed) {
				continue
			}
			a := &answer{done: make(chan struct{})}
			answers = append(answers, a)
			go func() {
				defer close(a.done)
				a.hosts = patterns(t.ask(f.settingsOf(t)))
			}()
		}
		return answers
	})
	return f
}

func covers(hosts []host.Pattern, name string, port uint16) bool {
	return slices.ContainsFunc(hosts, func(p host.Pattern) bool { return p.Match(host.Target{Name: name, Port: port}) })
}

// Written reports whether the user's settings spell out a registry there. It runs nothing.
func (f *Finder) Written(name string, port uint16) bool { return covers(f.written(), name, port) }

// Has reports whether one of the user's tools fetches packages from there.
func (f *Finder) Has(ctx context.Context, name string, port uint16) bool {
	if f.Written(name, port) {
		return true
	}
	for _, a := range f.answers() {
		select {
		case <-a.done:
		case <-ctx.Done():
			return false
		}
		if covers(a.hosts, name, port) {
			return true
		}
	}
	return false
}

func (f *Finder) getenv(name string) string {
	for _, entry := range f.Environ {
		if key, value, _ := strings.Cut(entry, "="); strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

// exposed holds for a path that the sandbox can write under either of its names.
func (f *Finder) exposed(path string) bool {
	called := filepath.Join(settings.RealPath(filepath.Dir(path)), filepath.Base(path))
	return !filepath.IsAbs(path) || f.Exposed(called) || f.Exposed(settings.RealPath(path))
}

// setting is a URL and the key that it stands under, in lower case.
type setting struct{ key, url string }

func (f *Finder) settingsOf(t tool) (found []setting) {
	for _, name := range t.variables {
		found = append(found, parse(name+"="+f.getenv(name))...)
	}
	for _, path := range t.files {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || f.exposed(path) {
			continue
		}
		data, _ := yamlfile.Read(path)
		text, _ := yamlfile.Text(data)
		found = append(found, parse(text)...)
	}
	return found
}

// parse reads the URLs under keys that name a registry. One loose reading serves
// INI, TOML, YAML and XML, since each keeps a key before its values.
func parse(text string) (found []setting) {
	key := ""
	for line := range strings.Lines(text) {
		for _, word := range strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n=\"',|[]{}<>", r) }) {
			if word[0] == '#' || word[0] == ';' || word == "!--" {
				break
			}
			switch {
			case strings.Contains(word, "://"):
				if namesRegistry(key) {
					found = append(found, setting{key, word})
				}
			case word != "-" && word != ":" && word != "direct" && word != "off":
				key = strings.Trim(strings.ReplaceAll(strings.ToLower(word), "_", "-"), ":")
			}
		}
	}
	return found
}

func namesRegistry(key string) bool {
	return strings.Contains(key, "registry") || strings.Contains(key, "index") || slices.Contains([]string{"url", "sources", "goproxy", "gosumdb"}, key)
}

func patterns(found []setting) (hosts []host.Pattern) {
	for _, s := range found {
		parsed, err := url.Parse(strings.TrimPrefix(s.url, "sparse+"))
		if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
			continue
		}
		port := cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme])
		if p, err := host.Parse(strings.TrimSuffix(parsed.Host, ":"+port) + ":" + port); err == nil {
			hosts = append(hosts, p)
		}
	}
	return hosts
}
