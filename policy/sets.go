package policy

import (
	"slices"
	"strings"

	"belay/internal/posix"
	"belay/internal/yamlfile"
	"belay/policy/glob"
	"belay/policy/keys"
)

// findSets gathers the paths that built-in rules need and cannot spell out.
func (p *Policy) findSets(s *scope) {
	o := p.options
	s.sets = map[string][]string{
		"@readable":   o.Readable,
		"@git-common": {o.CommonDir},
	}
	for _, from := range p.sources {
		s.sets["@policy"] = append(s.sets["@policy"], from.path)
	}
	if o.ConfigDir != "" {
		s.sets["@policy"] = append(s.sets["@policy"], posix.Join(o.ConfigDir, "config.yaml"))
	}
	for _, item := range p.untrusted {
		if item.Kind != ItemPolicy {
			s.sets["@untrusted"] = append(s.sets["@untrusted"], posix.Join(o.Workspace, item.Path))
		}
	}
	for dir := posix.Dir(o.Workspace); posix.Within(dir, o.Home); dir = posix.Dir(dir) {
		s.sets["@parents"] = append(s.sets["@parents"], dir)
	}
	s.findPrograms(append(posix.SplitList(s.env["PATH"]), p.run.Path...))
	s.findGoFolders()
	s.findGitFiles(s.env["GIT_CONFIG_GLOBAL"], 0)
	s.findGitFiles(posix.Join(o.Home, ".gitconfig"), 0)
	s.findGitFiles(posix.Join(s.env["XDG_CONFIG_HOME"], "git/config"), 0)
	s.findProjectHooks()
}

// own reports whether the path is the project's, as opposed to a part of home
// that lies in a workspace which holds all of home.
func (s *scope) own(path string) bool {
	return posix.Within(path, s.workspace) && (!posix.Within(s.home, s.workspace) || !posix.Within(path, s.home))
}

// findPrograms notes the folders on PATH, and the installations that they belong to.
func (s *scope) findPrograms(path []string) {
	for _, dir := range path {
		if !posix.IsAbs(dir) {
			continue
		}
		dir = posix.Clean(dir)
		if s.own(s.disk.look(dir).real) || posix.Within(s.home, dir) || slices.Contains(s.sets["@path"], dir) {
			continue
		}
		s.sets["@path"] = append(s.sets["@path"], dir)
		prefix := posix.Dir(dir)
		switch {
		case posix.Base(dir) != "bin", posix.Within(s.home, prefix), posix.Within(prefix, "/usr"),
			prefix == posix.Join(s.home, ".local"), !s.disk.look(dir).dir:
		case s.disk.look(prefix + "/pkg/tool").dir:
			s.sets["@readable"] = append(slices.Clone(s.sets["@readable"]), prefix)
		default:
			s.sets["@prefixes"] = append(s.sets["@prefixes"], prefix)
		}
	}
}

func (s *scope) installed(program string) bool {
	return slices.ContainsFunc(s.sets["@path"], func(dir string) bool { return s.disk.look(dir + "/" + program).exists })
}

// findGoFolders honours `go env -w`, which keeps its settings in a file.
func (s *scope) findGoFolders() {
	data, _ := yamlfile.Read(posix.Join(s.env["XDG_CONFIG_HOME"], "go/env"))
	for line := range strings.Lines(string(data)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if slices.Contains([]string{"GOPATH", "GOCACHE", "GOMODCACHE"}, name) && s.env[name] == "" {
			s.env[name] = value
		}
	}
	for name, fallback := range map[string]string{"GOPATH": s.home + "/go", "GOCACHE": s.env["XDG_CACHE_HOME"] + "/go-build"} {
		if s.env[name] == "" {
			s.env[name] = fallback
		}
	}
}

// findGitFiles notes what the user's git config refers to: git stops at an
// include that it cannot read.
func (s *scope) findGitFiles(path string, depth int) {
	if !posix.IsAbs(path) || depth > 5 || slices.Contains(s.sets["@git-config"], path) {
		return
	}
	s.sets["@git-config"] = append(s.sets["@git-config"], path)
	for _, setting := range s.gitSettings(path) {
		named := s.absolute(posix.Dir(path), setting.Value)
		switch key := setting.Key; {
		case key == "include.path" || glob.Name("includeif.*.path", key):
			s.findGitFiles(named, depth+1)
		case key == "core.hookspath":
			s.sets["@git-hooks"] = append(s.sets["@git-hooks"], s.absolute(s.workspace, setting.Value))
			s.sets["@git-files"] = append(s.sets["@git-files"], s.absolute(s.workspace, setting.Value))
		case slices.Contains([]string{"core.excludesfile", "core.attributesfile", "commit.template", "init.templatedir", "gpg.ssh.allowedsignersfile"}, key):
			s.sets["@git-files"] = append(s.sets["@git-files"], named)
		}
	}
}

// findProjectHooks lets the repository's config add guards, and nothing else.
func (s *scope) findProjectHooks() {
	for _, setting := range s.gitSettings(posix.Join(s.workspace, ".git/config")) {
		switch setting.Key {
		case "core.hookspath":
			s.sets["@git-hooks"] = append(s.sets["@git-hooks"], s.absolute(s.workspace, setting.Value))
		case "include.path":
			s.sets["@git-included"] = append(s.sets["@git-included"], s.absolute(s.workspace+"/.git", setting.Value))
		}
	}
}

func (s *scope) gitSettings(path string) []keys.Setting {
	if !s.disk.look(path).exists {
		return nil
	}
	data, _ := yamlfile.Read(path)
	settings, _ := keys.GitConfig(data)
	return slices.DeleteFunc(settings, func(each keys.Setting) bool { return each.Value == "" })
}
