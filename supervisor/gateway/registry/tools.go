package registry

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const toolTimeout = 10 * time.Second

// tool is where one package manager keeps its registries.
type tool struct {
	variables, files []string
	// ask finds its defaults, given what the user has set.
	ask func(set []setting) []setting
}

func (f *Finder) tools() []tool {
	home := func(name string) string { return filepath.Join(f.Home, name) }
	config := cmp.Or(f.getenv("XDG_CONFIG_HOME"), home(".config"))
	cargo := cmp.Or(f.getenv("CARGO_HOME"), home(".cargo"))
	return []tool{
		{[]string{"GOPROXY"}, []string{cmp.Or(f.getenv("GOENV"), config+"/go/env")}, f.askGo},
		{nil, []string{cargo + "/config.toml", cargo + "/config"}, f.askCargo},
		{[]string{"NPM_CONFIG_REGISTRY"}, []string{cmp.Or(f.getenv("NPM_CONFIG_USERCONFIG"), home(".npmrc"))}, f.askNPM},
		{
			[]string{"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"},
			[]string{"/etc/pip.conf", "/etc/xdg/pip/pip.conf", home(".pip/pip.conf"), cmp.Or(f.getenv("PIP_CONFIG_FILE"), config+"/pip/pip.conf")},
			f.askPip,
		},
		{[]string{"UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"}, []string{"/etc/uv/uv.toml", config + "/uv/uv.toml"}, nil},
		// Yarn and pnpm often start from Corepack's cache, which a sandbox may write, so they are never run.
		{
			[]string{"YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "BUN_CONFIG_REGISTRY"},
			[]string{home(".yarnrc"), home(".yarnrc.yml"), config + "/pnpm/rc", home(".bunfig.toml"), home(".gemrc"), home(".m2/settings.xml")},
			nil,
		},
	}
}

func (f *Finder) askGo([]setting) []setting {
	proxies, checksums, _ := strings.Cut(f.run("go", "env", "GOPROXY", "GOSUMDB"), "\n")
	found := parse("goproxy=" + proxies)
	// GOSUMDB is a name, perhaps with +key, and then perhaps a URL.
	if words := strings.Fields(checksums); len(words) > 1 {
		found = append(found, setting{url: words[1]})
	} else if len(words) == 1 && words[0] != "off" {
		name, _, _ := strings.Cut(words[0], "+")
		found = append(found, setting{url: "https://" + name})
	}
	return found
}

func (f *Finder) askNPM([]setting) []setting {
	return parse("registry=" + f.run("npm", "config", "get", "registry", "--global", "--logs-max=0", "--no-update-notifier"))
}

func (f *Finder) askPip(set []setting) []setting {
	if slices.ContainsFunc(set, func(s setting) bool { return s.key == "index-url" || s.key == "pip-index-url" }) {
		return nil
	}
	const script = "from pip._internal.models.index import PyPI as i; print(i.simple_url, 'https://' + i.file_storage_domain)"
	return parse("index=" + f.run("python3", "-I", "-c", script))
}

// askCargo reads the default index out of the program, which has no command
// that prints it. Crates come from another host of the same domain.
func (f *Finder) askCargo(set []setting) []setting {
	if slices.ContainsFunc(set, func(s setting) bool { return s.key == "registry" }) {
		return nil
	}
	programs, _ := filepath.Glob(cmp.Or(f.getenv("RUSTUP_HOME"), f.Home+"/.rustup") + "/toolchains/*/bin/cargo")
	for _, program := range append(programs, f.find("cargo")) {
		if f.exposed(program) {
			continue
		}
		if domain := indexDomain(program); domain != "" {
			return []setting{{url: "https://*." + domain}}
		}
	}
	return nil
}

func indexDomain(program string) string {
	const overlap = 256
	file, err := os.Open(program)
	if err != nil {
		return ""
	}
	defer file.Close()
	index := regexp.MustCompile(`sparse\+https://index\.([a-z0-9-]+\.[a-z.]+)/`)
	for buffer := make([]byte, 1<<20); ; copy(buffer, buffer[len(buffer)-overlap:]) {
		n, err := io.ReadFull(file, buffer[overlap:])
		if match := index.FindSubmatch(buffer[:overlap+n]); match != nil {
			return string(match[1])
		}
		if err != nil {
			return ""
		}
	}
}

// searchPath is the user's PATH without the folders that the sandbox can write.
func (f *Finder) searchPath() []string {
	return slices.DeleteFunc(filepath.SplitList(f.getenv("PATH")), func(dir string) bool { return f.exposed(filepath.Join(dir, "program")) })
}

func (f *Finder) find(name string) string {
	for _, dir := range f.searchPath() {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && !f.exposed(path) {
			return path
		}
	}
	return ""
}

// run returns a tool's output, or "" if it is absent or fails. It runs in the
// root folder, with only the variables that lead it to its own installation.
func (f *Finder) run(name string, args ...string) string {
	program := f.find(name)
	if program == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(f.ctx, toolTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = []string{
		"HOME=" + f.Home, "PATH=" + strings.Join(f.searchPath(), string(os.PathListSeparator)),
		"GOTOOLCHAIN=local", "GOWORK=off", "NODE_DISABLE_COMPILE_CACHE=1", "COREPACK_ENABLE_NETWORK=0",
	}
	for _, name := range []string{"GOPROXY", "GOSUMDB", "NPM_CONFIG_REGISTRY"} {
		if value := f.getenv(name); value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for _, name := range []string{"XDG_CONFIG_HOME", "GOENV", "NPM_CONFIG_USERCONFIG", "PYENV_ROOT", "ASDF_DATA_DIR", "VOLTA_HOME"} {
		if path := f.getenv(name); !f.exposed(path) {
			cmd.Env = append(cmd.Env, name+"="+path)
		}
	}
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return string(bytes.TrimSpace(out))
}
