package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"belay/internal/sandtest"
)

// A YAML example is a policy, unless its first line is a comment that names another file.
func TestTheManualsFilesLoad(t *testing.T) {
	t.Parallel()
	readers := map[string][]string{"policy.yaml": {"policy", "validate"}, "config.yaml": {"runs"}, "prices.yaml": {"run", "--", "true"}}
	named := regexp.MustCompile(`^# (\w+\.yaml)`)
	p := newProject(t)
	furnishForManual(p)
	for _, page := range readManual(t) {
		for _, block := range page.blocks {
			if block.language != "yaml" {
				continue
			}
			name := "policy.yaml"
			if found := named.FindStringSubmatch(block.text); found != nil {
				name = found[1]
			}
			path, reader := p.Path("~/.config/belay/"+name), readers[name]
			if name == "policy.yaml" {
				reader = append(slices.Clip(reader), path)
				if !strings.Contains(block.text, "extends:") {
					block.text += "extends: default\n"
				}
			}
			if strings.Contains(block.text, "depguard.wasm") {
				block.text = withDepguard(p, block.text)
			}
			p.Write(path, block.text+"misspelt: 1\n")
			p.Belay(reader...).Says(name+":", "misspelt")
			p.Write(path, block.text)
			if r := p.Belay(reader...); r.Status != 0 || strings.Contains(r.Stdout+r.Stderr, "warning") {
				t.Errorf("%s:\n%s%s", page.name(), block.text, r)
			}
			p.Sh("rm " + path)
		}
	}
}

// furnishForManual makes what the examples take for granted.
func furnishForManual(p *project) {
	p.Write("src/main.go", "package main\n")
	p.Write("Makefile", "test:\n\tcat src/main.go\nrelease:\n\tgit push --force\n")
	p.Write("~/bin/claude", "#!/bin/sh\nread _ || true\n")
	p.Env = append(p.Env, "PATH="+p.Path("~/bin")+":"+sandtest.Bin+":/usr/bin:/bin")
}

// stagings run the transcripts that take more than typing each line in turn, by their first words.
var stagings = map[string]func(p *project, typed []string){
	"belay checkpoint list": func(p *project, typed []string) {
		p.Run("sh -c 'echo more >> src/main.go'; rm -rf src/main.go").Want(0)
		p.Sh(typed[0])
		for _, line := range typed[1:] {
			s := p.Screen(strings.Fields(strings.Split(line, "#")[0])[1:]...)
			s.See("[y/N]")
			s.Enter("y")
			s.Wait().Want(0)
		}
		if got := p.Read("src/main.go"); got != "package main\n" {
			p.t.Fatalf("after the rollbacks: %q", got)
		}
	},
	"belay run --headless --approval": func(p *project, typed []string) {
		run := p.Spawn(p.Command("sh", "-c", "exec "+typed[0]))
		p.Belay("approvals", "deny", printed(p, run, "waiting for `belay approvals approve (\\S+)`: \\$ git push --force")).Want(0)
		run.Wait().Want(2)
	},
	"KEY=$(belay auth": func(p *project, typed []string) {
		p.Write("~/bin/claude", "#!/bin/sh\nsh -c 'git reset --hard'; echo status $?; read _ || true\n")
		key := p.Sh(typed[0] + `; printf %s "$KEY"`)
		run := p.Spawn(p.Command("sh", "-c", "exec "+typed[1]))
		address := printed(p, run, `the API is at (\S+)\n`)
		request := waitingFor(p, "git reset")
		var a, b int
		_, err := fmt.Sscanf(request.Challenge, "%d + %d", &a, &b)
		must(p.t, err)
		here := strings.NewReplacer("http://127.0.0.1:41873", address, "k3fq-1", request.ID, `"43"`, fmt.Sprintf(`"%d"`, a+b), "$KEY", key)
		for _, line := range typed[2:] {
			p.Sh(here.Replace(line) + " --fail")
		}
		run.See("status 0")
		run.Wait().Want(0)
	},
}

func TestTheManualsTranscriptsRun(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"git", "make", "curl"} {
		sandtest.NeedProgram(t, program)
	}
	for _, page := range readManual(t) {
		for _, block := range page.blocks {
			if block.language != "console" {
				continue
			}
			t.Run(page.name(), func(t *testing.T) {
				t.Parallel()
				p, typed := newProject(t), block.commands()
				furnishForManual(p)
				p.Commit()
				for start, stage := range stagings {
					if strings.HasPrefix(typed[0], start) {
						stage(p, typed)
						return
					}
				}
				p.Sh(strings.Join(typed, "\n"))
			})
		}
	}
}

// Commands that the manual only mentions are held to belay's own help.
func TestTheManualsCommandsAndFlagsExist(t *testing.T) {
	t.Parallel()
	p := makeProject(t)
	helps := map[string]string{}
	help := func(path []string) string {
		key := strings.Join(path, " ")
		if helps[key] == "" {
			helps[key] = p.Belay(append([]string{"help"}, path...)...).Want(0).Stdout
		}
		return helps[key]
	}
	word, flag := regexp.MustCompile(`^[a-z][a-z-]*$`), regexp.MustCompile(`--[a-z][a-z-]*`)
	ownPart, quoted := regexp.MustCompile(`^belay (.*?)(?: -- |  | [|#>]|$)`), regexp.MustCompile(`'[^']*'`)
	for _, page := range readManual(t) {
		for _, code := range page.code() {
			found := ownPart.FindStringSubmatch(quoted.ReplaceAllString(code, "TEXT"))
			if found == nil {
				continue
			}
			var path []string
			for next := range strings.FieldsSeq(found[1]) {
				_, listed, branches := strings.Cut(help(path), "Available Commands:")
				if !word.MatchString(next) || !branches {
					break
				}
				if !strings.Contains(listed, "\n  "+next+" ") {
					t.Errorf("%s: `%s` is no command", page.name(), code)
					break
				}
				path = append(path, next)
			}
			for _, name := range flag.FindAllString(found[1], -1) {
				if !regexp.MustCompile(name + `\s`).MatchString(help(path)) {
					t.Errorf("%s: `%s` takes no %s", page.name(), code, name)
				}
			}
		}
	}
}
