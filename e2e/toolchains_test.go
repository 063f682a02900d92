package e2e

import (
	"strings"
	"testing"

	"belay/internal/sandtest"
	"belay/policy"
)

// Each script runs twice, so that the second run meets the first one's output as
// files that it did not make. No project has a .gitignore to say what that output is.
func TestToolchainsWorkAndRaiseNoPrompt(t *testing.T) {
	t.Parallel()
	for needs, c := range map[string]struct {
		files  map[string]string
		script string
	}{
		"make cc": {map[string]string{
			"main.c":   "#include <stdio.h>\nint main(void) { return puts(\"works\") < 0; }\n",
			"Makefile": "app: main.o\n\tcc -o $@ $^\n\tmkdir -p out; touch $$(seq -f out/%g.txt 60) $$(seq -f gen%g.h 9)\nclean:\n\trm -f app *.o gen*.h\n\trm -rf out\n",
		}, "make clean && make && ./app"},
		"go": {map[string]string{
			"go.mod": "module app\n\ngo 1.20\n",
			// A library with no imports spares each run the compiling of the runtime.
			"app.go": "package app\n\n//go:generate echo works\nfunc Answer() int { return 42 }\n",
		}, "go build -o app.a && test -s app.a && go generate && go clean -cache"},
		"npm": {map[string]string{
			"package.json":     `{"name": "app", "version": "1.0.0", "dependencies": {"lib": "file:lib"}, "scripts": {"test": "node -p 'require(\"lib\")'"}}`,
			"lib/package.json": `{"name": "lib", "version": "1.0.0"}`,
			"lib/index.js":     "module.exports = 'works'\n",
			".npmrc":           "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n",
		}, "{ [ -f package-lock.json ] || npm install; } && npm ci && npm test && mkdir node_modules/old && touch $(seq -f node_modules/old/%g 60)"},
		"cargo": {map[string]string{
			"Cargo.toml":  "[package]\nname = \"app\"\nversion = \"0.1.0\"\n",
			"src/main.rs": "fn main() { println!(\"works\"); }\n",
		}, "cargo clean && cargo build --offline && target/debug/app"},
		"python3": {map[string]string{
			"app.py": "print('works')\n",
		}, "rm -rf .venv __pycache__ && python3 -m venv --without-pip .venv && .venv/bin/python -c 'import app'"},
		"vim": {map[string]string{
			"note.txt": "fails\n",
		}, "vim -es -u DEFAULTS -c 'set backup' -c 's/.*/works/' -c wq note.txt && cat note.txt"},
	} {
		t.Run(needs, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			for program := range strings.FieldsSeq(needs) {
				sandtest.NeedProgram(t, program)
			}
			for name, content := range c.files {
				p.Write(name, content)
			}
			for range 2 {
				p.Run(c.script).Want(0).Says("works")
				for _, e := range p.Events() {
					if e.Decision == policy.Deny && !e.Quiet {
						t.Errorf("%s", e.Sentence())
					}
				}
			}
		})
	}
}
