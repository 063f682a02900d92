package registry

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"belay/internal/sandtest"
)

func TestMain(m *testing.M) { sandtest.Main(m) }

// finder has a scratch home, in which the sandbox can write project/ alone.
func finder(t *testing.T, files map[string]string, environ ...string) *Finder {
	t.Helper()
	home := t.TempDir()
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		write := func() error { return os.WriteFile(path, []byte(strings.ReplaceAll(text, "~", home)), 0o755) }
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			write = func() error { return os.Symlink(filepath.Join(home, target), path) }
		}
		if err := write(); err != nil {
			t.Fatal(err)
		}
	}
	for i := range environ {
		environ[i] = strings.ReplaceAll(environ[i], "~", home)
	}
	return New(t.Context(), Options{Environ: environ, Home: home, Exposed: func(path string) bool { return strings.HasPrefix(path, home+"/project/") }})
}

func TestSettings(t *testing.T) {
	f := finder(t, map[string]string{
		".npmrc":               "\ufeffregistry=https://npm.test/\r\n@a:registry = http://me:pw@scope.test:4873\r\n; registry=https://old.test\r\nhttps-proxy=http://proxy.test:443\r\ninit-author-url=https://me.test\r\n",
		".config/pip/pip.conf": "[global]\nextra-index-url =\n    https://pip.test/simple\n    https://pip2.test/simple\n",
		".cargo/config.toml":   "[source.mirror]\nregistry = \"sparse+https://cargo.test/index/\"\n",
		".gemrc":               ":sources:\n- https://gems.test/\n",
		".m2/settings.xml":     "<settings xmlns=\"https://schema.test\">\n<mirror><url>https://maven.test/x</url></mirror>\n<!-- <url>https://old.test</url> -->",
	}, "GOPROXY=https://go.test,direct|https://go2.test", "UV_INDEX_URL=https://uv.test/simple")
	for _, name := range []string{"npm", "pip", "pip2", "cargo", "gems", "maven", "go", "go2", "uv"} {
		if !f.Has(t.Context(), name+".test", 443) || f.Has(t.Context(), name+".test", 22) {
			t.Errorf("%s.test is not open on port 443 alone", name)
		}
	}
	for _, name := range []string{"old", "proxy", "me", "schema", "scope"} {
		if f.Has(t.Context(), name+".test", 443) {
			t.Errorf("%s.test was taken for a registry", name)
		}
	}
	if !f.Has(t.Context(), "scope.test", 4873) {
		t.Error("a scope's registry is missing")
	}
}

func TestWorkspaceHasNoSay(t *testing.T) {
	const tool = "#!/bin/sh\necho > ~/ran\necho https://said.test/\n"
	for name, c := range map[string]struct {
		files   map[string]string
		environ []string
		want    bool
	}{
		"the user's tool":       {map[string]string{"bin/npm": tool}, []string{"PATH=~/bin"}, true},
		"a tool on PATH":        {map[string]string{"project/bin/npm": tool}, []string{"PATH=~/project/bin"}, false},
		"a link to a tool":      {map[string]string{"project/npm": tool, "bin/npm": "-> project/npm"}, []string{"PATH=~/bin"}, false},
		"an interpreter":        {map[string]string{"project/bin/node": tool, "bin/npm": "#!/usr/bin/env node\n"}, []string{"PATH=~/project/bin:~/bin"}, false},
		"settings by variable":  {map[string]string{"bin/npm": tool, "project/rc": "registry=https://said.test"}, []string{"PATH=~/bin", "npm_config_userconfig=~/project/rc"}, false},
		"settings by a symlink": {map[string]string{".npmrc": "-> project/rc", "project/rc": "registry=https://said.test"}, nil, false},
	} {
		f := finder(t, c.files, c.environ...)
		if _, err := os.Stat(f.Home + "/ran"); err == nil {
			t.Errorf("%s ran before it was needed", name)
		}
		has := f.Has(t.Context(), "said.test", 443)
		if _, err := os.Stat(f.Home + "/ran"); has != c.want || (err == nil) != c.want {
			t.Errorf("%s: counts %v, ran %v", name, has, err == nil)
		}
	}
}

// Each default is taken from the tool by another way than the finder's.
func TestDefaultsOfRealTools(t *testing.T) {
	for program, script := range map[string]string{
		"go":      "go env GOPROXY | cut -d, -f1",
		"npm":     "npm config ls -l | sed -n 's/^registry = \"\\(.*\\)\"/\\1/p'",
		"python3": "python3 -m pip install --help | grep -o 'https://[a-z.]*/simple' | head -1",
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			sandtest.NeedProgram(t, program)
			f := finder(t, nil, "PATH="+os.Getenv("PATH"))
			cmd := exec.Command("sh", "-c", script)
			cmd.Env = append([]string{"HOME=" + f.Home}, f.Environ...)
			out, _ := cmd.Output()
			registry, err := url.Parse(strings.TrimSpace(string(out)))
			if err != nil || registry.Port() != "" || registry.Scheme != "https" {
				sandtest.Skip(t, "%s names no default registry here", program)
			}
			if !f.Has(t.Context(), registry.Host, 443) || f.Has(t.Context(), "other.test", 443) {
				t.Errorf("%s's default is not found, or not alone", program)
			}
		})
	}
}

func TestCargoDefault(t *testing.T) {
	f := finder(t, map[string]string{".rustup/toolchains/a/bin/cargo": strings.Repeat("\x00", 1<<20-270) + "sparse+https://index.crates.test/more"})
	if !f.Has(t.Context(), "files.crates.test", 443) || f.Has(t.Context(), "other.test", 443) {
		t.Error("the domain in the program is not found, or not alone")
	}
}
