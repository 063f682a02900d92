package main

import (
	"os"
	"strings"
	"testing"
)

func TestJudge(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"package.json":     `{"dependencies": {"express": "^5", "ms": "2"}, "devDependencies": {"@types/node": "22"}}`,
		"requirements.txt": "\ufeffRequests[socks]>=2\r\n# tools\r\npython_dateutil\r\n",
	} {
		if err := os.WriteFile(dir+"/"+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"npm test":                            "allow",
		"npm install":                         "allow",
		"npm i -D express@5 @types/node ./x":  "allow",
		"npm install left-pad":                "ask",
		"npm install qs":                      "ask",
		"npm install express@npm:other@1":     "ask",
		"npm install requests":                "ask",
		"npm install expres":                  "deny",
		"pnpm add left-pad epxress":           "deny",
		"yarn add @type/node":                 "deny",
		"pip install -r requirements.txt":     "allow",
		"pip3 install requests==2.31":         "allow",
		"uv pip install Python-Dateutil":      "allow",
		"pip install flask":                   "ask",
		"/usr/bin/pip install -U requestz>=1": "deny",
	} {
		if got := judge(question{Argv: strings.Fields(line), Workspace: dir, Dir: dir + "/src"}); got.Decision != want {
			t.Errorf("%s: got %+v, want %s", line, got, want)
		}
	}
}
