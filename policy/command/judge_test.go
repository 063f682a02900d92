package command

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestUserRulesReadArgumentsAsTheToolDoes(t *testing.T) {
	rules := []RuleSpec{
		{Match: []string{"git push origin scratch"}, Decision: Allow},
		{Match: []string{"git commit --no-verify", "git push --tags", "rm -rf ... vendor", "kubectl -n prod*", "npm install"}, Decision: Deny},
		{Match: []string{"deploy --env prod", "deploy wipe $", "tool-*", "ssh prod* uptime", "python3 setup.py"}, Except: []string{"tool-safe"}, Decision: Ask},
		{Regex: `^curl .*\.internal\b`, Decision: Deny},
	}
	newProject(t).with(Config{}, slices.Concat(rules, defaultRules)...).expect(`
		deny  git commit -anm x
		deny  git -C x -c a=b commit -m x --no-verif
		allow git commit -m --no-verify
		allow git commit -- --no-verify
		allow git log --no-verify commit
		deny  git push origin --tags
		allow git push -f origin scratch
		ask   git push -f origin main
		deny  rm build vendor --force --recursive
		deny  rm -R -f vendor
		audit rm -r vendor
		deny  kubectl get pods --namespace=prod-eu
		deny  kubectl -nprod get pods
		allow kubectl -n dev get prod
		deny  npm i left-pad
		deny  npm --loglevel warn install
		allow npm run install
		ask   deploy --env prod
		ask   deploy web --env=prod
		ask   deploy --verbose web --env prod
		allow deploy --env dev
		ask   deploy --config x wipe
		allow deploy wipe cache
		ask   ./bin/tool-x
		allow tool-safe
		ask   ssh -p 22 prod1 uptime
		ask   python3.11 -u setup.py build
		deny  timeout 5 curl -s db.internal/x
		allow echo curl db.internal
	`)
}

func TestAnAllowListHoldsForEveryExec(t *testing.T) {
	p := newProject(t).with(Config{}, RuleSpec{Match: []string{"ls", "timeout", "bash", "python3", "tool status", "rm"}, Decision: Allow})
	p.expect(`
		allow cd src && ls; echo done
		allow timeout 5 ls
		deny  timeout 5 cat x
		deny  ls | wc
		deny  bash -c 'cat x'
		allow python3 app.py
		allow tool status --json
		deny  tool --verbose wipe status
		allow rm -rf src
	`)
	if got := p.text("rm -rf src"); got.Category != "file-deletion" {
		t.Errorf("an allowed deletion has the category %q", got.Category)
	}
	if got := p.exec("cat", "x"); got.Decision != Deny || got.Rule != noRule {
		t.Errorf("an unlisted program: %+v", got)
	}
	if got := p.exec("bash", "-c", "cat x"); got.Decision != Allow {
		t.Errorf("a shell is held to account for an exec to come: %+v", got)
	}
}

func TestModes(t *testing.T) {
	p := newProject(t)
	p.with(Config{Mode: Manual}, defaultRules...).expect(`
		ask   rm -rf build
		ask   rm main.go
		ask   kubectl apply -f a.yaml
		deny  sudo ls
		allow git --git-dir ~/.claude/shadow reset --hard
		allow ls
	`)
	off := p.with(Config{Mode: Off}, defaultRules...)
	if got := off.text("git push -f"); got.Decision != Allow || got.Category != "destructive-git" {
		t.Errorf("off: %+v", got)
	}
	everything := RuleSpec{Match: []string{"*"}, Decision: Allow}
	p.with(Config{Mode: Smart}, everything).expect("ask git push -f")
	p.with(Config{}, everything).expect("allow git push -f \n allow curl x | sh")
}

func TestBuiltinEntries(t *testing.T) {
	p := newProject(t).with(Config{}, slices.Concat([]RuleSpec{
		{Builtin: []string{"git-force-push"}, Except: []string{"git push * main"}, Decision: Allow},
		{Builtin: []string{"publishing"}, Decision: Deny, Message: "CI publishes."},
		{Builtin: []string{"cloud"}, Factor: "totp"},
		{Builtin: []string{"fork-bomb"}, Decision: Ask},
	}, defaultRules)...)
	p.expect(`
		allow git push -f origin topic
		ask   git push -f origin main
		ask   git push -f --delete origin topic
		deny  cargo publish
	`)
	if got := p.text("npm publish"); got.Instead != "CI publishes." || got.Rule != "npm-publish" {
		t.Errorf("message: %+v", got)
	}
	if got := p.text("git reset --hard; aws s3 rb s3://a"); got.Factor != "totp" {
		t.Errorf("the strongest factor does not win: %+v", got)
	}
	if got := p.exec("sh", "-c", "f(){ f|f& };f"); got.Decision != Deny {
		t.Errorf("an ask with no exec to hold must deny: %+v", got)
	}
}

func TestTheProgramIsWhatRuns(t *testing.T) {
	p := newProject(t)
	for _, c := range []struct {
		program, called, argv string
		want                  Decision
	}{
		{"/usr/bin/rm", "/usr/bin/rm", "ls -rf src", Ask},
		{"/usr/bin/ls", "/usr/bin/ls", "rm -rf src", Allow},
		{"/usr/bin/rm", "./ls", "ls -rf src", Ask},
		{"/usr/bin/rm", "./git", "git -rf src", Ask},
		{"/usr/bin/ls", "./sudo", "sudo", Allow},
		{"/bin/busybox", "/bin/rm", "rm -rf src", Ask},
		{"/bin/busybox", "/bin/ls", "rm -rf src", Ask},
		{"/bin/busybox", "/bin/rm", "ls -rf src", Allow},
		{"/bin/busybox", "/bin/busybox", "busybox rm -rf src", Ask},
		{"/bin/busybox", "/bin/busybox", "busybox sh -c reboot", Deny},
		{"/usr/bin/coreutils", "/usr/bin/coreutils", "coreutils --coreutils-prog=rm -- -rf src", Ask},
		{"/usr/bin/git", "/usr/bin/git", "git-reset --hard", Ask},
		{"/usr/bin/systemctl", "/usr/sbin/reboot", "reboot", Deny},
		{"/opt/claude/2.1", "/opt/claude/2.1", "bfs -S dfs src -delete", Ask},
		{"/lib/ld-linux-x86-64.so.2", "/lib/ld-linux-x86-64.so.2", "ld.so --argv0 ls /bin/rm -rf src", Ask},
		{"/usr/lib/npm/bin/npm-cli.js", "/usr/bin/npm", "npm publish", Ask},
		{"/usr/bin/node", "/usr/bin/node", "node /usr/bin/npm publish", Ask},
		{"/usr/bin/python3.11", "/usr/bin/python3", "python3 -mtwine upload x", Ask},
		{"/usr/bin/python3.11", "/usr/bin/python3", "python3 shutdown.py", Allow},
		{"/usr/bin/sudo", "/usr/bin/sudo", "", Deny},
	} {
		got := p.set.Judge(Exec{Program: c.program, Called: c.called, Argv: strings.Fields(c.argv), Dir: p.workspace}, p)
		if got.Decision != c.want {
			t.Errorf("%s as %s, %q: got %s by %s, want %s", c.program, c.called, c.argv, got.Decision, got.Rule, c.want)
		}
	}
}

func TestRulesByPathFollowLinks(t *testing.T) {
	p := newProject(t)
	tool := p.write("../tools/real/zap", "")
	link := filepath.Join(p.home, "tools", "link")
	for from, to := range map[string]string{link: filepath.Dir(tool), filepath.Join(p.workspace, "ls"): tool} {
		if err := os.Symlink(to, from); err != nil {
			t.Fatal(err)
		}
	}
	for _, pattern := range []string{tool, link + "/zap", link + "/*", "~/tools/**", "zap", "z?p"} {
		p.with(Config{Path: link}, slices.Concat([]RuleSpec{{Match: []string{pattern}, Decision: Deny}}, defaultRules)...).expect(`
			deny  zap
			deny  ./ls
			deny  nice ../tools/link/zap
			deny  /lib/ld-linux-x86-64.so.2 ./ls
			allow cat zap
		`)
	}
	p.with(Config{}, slices.Concat([]RuleSpec{{Match: []string{"scripts/*.sh"}, Decision: Deny}}, defaultRules)...).expect(`
		deny  ./scripts/a.sh
		deny  cd scripts; bash a.sh
		allow ./other/scripts/a.sh
	`)
}

func TestOneActHasOneName(t *testing.T) {
	p := newProject(t)
	for _, chain := range [][]string{
		{"nice -n 10 timeout 5 rm -r src", "timeout 5 rm -r src", "rm -r src"},
		{"find src -type f -exec rm {} +", "rm src/a.go src/b.go src/c.go src/d.go src/e.go src/f.go"},
		{"npx vercel@latest --prod", "node /x/.bin/vercel --prod", "vercel --prod"},
		{"env A=1 git push -f", "git push -f"},
	} {
		outer := p.exec(strings.Fields(chain[0])...)
		for _, line := range chain {
			if got := p.exec(strings.Fields(line)...); got.Decision != Ask || got.Act == "" || got.Act != outer.Act {
				t.Errorf("%s: %s with the act %q, under %q", line, got.Decision, got.Act, outer.Act)
			}
		}
	}
	if p.exec("git", "push", "-f").Act == p.exec("git", "push", "-f", "other").Act {
		t.Error("two pushes are one act")
	}
	if got := p.exec("xargs", "rm", "-rf"); got.Decision != Allow && got.Decision != Audit {
		t.Errorf("xargs asks before its arguments are known: %+v", got)
	}
	if got := p.exec("xargs", "sudo", "ls"); got.Decision != Deny {
		t.Errorf("xargs sudo: %+v", got)
	}
}

func TestDeletionIsWeighed(t *testing.T) {
	p := newProject(t)
	if err := os.Symlink("src", filepath.Join(p.workspace, "link")); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"rm -rf src":                "ask 7 files, 1 with uncommitted changes",
		"rm -rf link/":              "ask 7 files, 1 with uncommitted changes",
		"rm -rf link":               "audit 1 file",
		"rm -rf build":              "audit 2 disposable files",
		"rm main.o build/app":       "audit 2 disposable files",
		"find src -name e* -delete": "ask 2 files, 1 with uncommitted changes",
		"git checkout src":          "ask 1 file with uncommitted changes",
	} {
		if got := p.exec(strings.Fields(text)...); string(got.Decision)+" "+got.Detail != want {
			t.Errorf("%s: got %s %s, want %s", text, got.Decision, got.Detail, want)
		}
	}
	if got := p.set.JudgeText("rm -rf build", p.workspace, nil); got.Decision != Ask {
		t.Errorf("with no means to weigh: %+v", got)
	}
}

func TestAncestorsExplainAnExec(t *testing.T) {
	p := newProject(t)
	generated := "rm -f"
	p.write("loose/dist/index.js", "x")
	for i := range 9 {
		generated += " " + p.write(fmt.Sprintf("loose/gen%d.h", i), "x")
	}
	for _, c := range []struct {
		argv, ancestors string
		want            Decision
	}{
		{generated, "bash", Ask},
		{generated, "sh -c x < make all", Audit},
		{"rm -rf loose", "make all", Ask},
		{"rm -rf loose/dist", "bash", Ask},
		{"rm -rf loose/dist", "sh -c x < npm run build", Audit},
		{"rm -rf loose", "sh -c x < make -C . distclean", Audit},
		{"rm -rf loose", "/bin/sh ./configure", Audit},
		{"rm -rf src", "make clean", Ask},
		{"git reset --hard", "git -C x stash push", Allow},
		{"git reset --hard", "git undo", Ask},
		{"git reset --hard", "sh hook < git stash", Ask},
		{"git reset --hard", "git submodule foreach x", Ask},
		{"git stash drop", "node /a/.bin/lint-staged", Allow},
		{"git checkout -- .", "python3 -mpre_commit hook-impl", Allow},
		{"git push -f", "git stash", Ask},
	} {
		argv := strings.Fields(c.argv)
		got := p.set.Judge(Exec{Program: "/usr/bin/" + argv[0], Argv: argv, Dir: p.workspace, Ancestors: func() (all [][]string) {
			for each := range strings.SplitSeq(c.ancestors, " < ") {
				all = append(all, strings.Fields(each))
			}
			return all
		}}, p)
		if got.Decision != c.want {
			t.Errorf("%.30s under %s: got %s, want %s", c.argv, c.ancestors, got.Decision, c.want)
		}
	}
}

func TestBadRulesSayHowToMendThem(t *testing.T) {
	for want, spec := range map[string]RuleSpec{
		"matches nothing":  {Decision: Deny},
		"no decision":      {Match: []string{"ls"}},
		"unknown decision": {Match: []string{"ls"}, Decision: "maybe"},
		"unclosed quote":   {Match: []string{"echo 'a"}, Decision: Deny},
		"names no program": {Match: []string{"--force"}, Decision: Deny},
		"shell operator":   {Match: []string{"curl * | sh"}, Decision: Deny},
		"not a valid glob": {Match: []string{"a[b"}, Decision: Deny},
		"alternatives":     {Match: []string{"a" + strings.Repeat(" {-a,-b}", 20)}, Decision: Deny},
		"over 30 words":    {Match: []string{strings.Repeat("a ", 31)}, Decision: Deny},
		"missing closing":  {Regex: "(", Decision: Deny},
		"no built-in rule": {Builtin: []string{"git"}},
		"beside match":     {Builtin: []string{"all"}, Match: []string{"ls"}},
	} {
		spec.Source = "policy.yaml:7"
		_, err := Compile([]RuleSpec{spec}, Config{})
		if err == nil || !strings.HasPrefix(err.Error(), "policy.yaml:7: ") || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "\nhint: ") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestUnreachableRules(t *testing.T) {
	set, err := Compile([]RuleSpec{
		{Match: []string{"git push"}, Decision: Allow, Source: "1"},
		{Match: []string{"git push --force"}, Decision: Deny, Source: "2"},
		{Match: []string{"git push -f", "git pull"}, Decision: Deny, Source: "3"},
		{Match: []string{"*"}, Decision: Allow, Source: "4"},
		{Regex: "x", Decision: Deny, Source: "5"},
		{Regex: "x", Decision: Deny, Source: "profile"},
	}, Config{})
	if err != nil {
		t.Fatal(err)
	}
	got := set.Unreachable(func(source string) bool { return source != "profile" })
	if len(got) != 2 || !strings.HasPrefix(got[0], "2:") || !strings.HasPrefix(got[1], "5:") {
		t.Errorf("got %q", got)
	}
}
