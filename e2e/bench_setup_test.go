//go:build bench

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"belay/internal/sandtest"
)

// benchFiles holds what task bench has installed from npm.
const benchFiles = sandtest.Bin + "/bench"

func init() { furnishings = append(furnishings, furnishBench) } //nolint:gochecknoinits // TestMain is in a file without the tag

func furnishBench(bin string) error {
	installed := os.Getenv("BELAY_BENCH")
	if installed == "" {
		return nil
	}
	const script = `cp -al "$1" "$2" 2>/dev/null || { rm -rf "$2"; cp -a "$1" "$2"; }`
	if out, err := exec.Command("sh", "-ec", script, "sh", installed, bin+"/bench").CombinedOutput(); err != nil {
		return fmt.Errorf("copy %s: %w\n%s", installed, err, out)
	}
	return nil
}

// workload is a script that is timed several times over in one run.
type workload struct {
	name, script string
	// first and warm are the rows for the first pass and for the median of the others. Either may be "".
	first, warm string
	passes      int
	// scales says that it depends on the size of the workspace.
	scales bool
	// needs are programs or files. tidy runs outside after each run, untimed.
	needs []string
	tidy  string
}

var workloads = []workload{
	{
		name: "build", first: "Cold `go build fmt`", passes: 1,
		script: `cd src && GOROOT=${PWD%/src} GOCACHE=~/.cache/go-build/cold go build fmt`, tidy: "rm -rf ~/.cache/go-build/cold",
	},
	{
		name: "npm", first: "`npm ci` from a warm cache", passes: 1, needs: []string{"npm", benchFiles + "/npm-cache"},
		script: "cd app && npm ci --offline --ignore-scripts --no-audit --no-fund", tidy: "rm -rf app/node_modules",
	},
	{name: "exec", first: "1,000 execs", passes: 1, script: "for ((n = 0; n < 1000; n++)); do /bin/true; done"},
	{name: "git", first: "`git status`, first pass", warm: "`git status`, warm", passes: 6, scales: true, script: "git status"},
	{
		name: "grep", first: "`grep -r`, first pass", warm: "`grep -r`, warm", passes: 3, scales: true,
		script: "grep -r no-such-text src copies; (($? == 1))",
	},
	{
		name: "untar", first: "Untar and remove 5,000 files", passes: 1, script: "mkdir x && tar xf some.tar -C x && rm -r x",
		// A store that has the content already would have less to do.
		tidy: "rm -rf x ~/.local/state/belay/projects",
	},
	{name: "read", first: "Read 1 GiB", passes: 1, script: "dd if=large of=/dev/null bs=1M status=none"},
	{name: "write", first: "Write 1 GiB", passes: 1, script: "dd if=/dev/zero of=written bs=1M count=1024 status=none", tidy: "rm -f written"},
}

// lacking names something that is needed and not installed, or is "".
func lacking(needs []string) string {
	for _, need := range needs {
		if _, err := exec.LookPath(need); err != nil {
			if _, err := os.Stat(need); err != nil {
				return need
			}
		}
	}
	return ""
}

// runner is one way to run a command.
type runner struct {
	name   string
	prefix []string
	// needs are what a peer takes.
	needs []string
}

// runnersFor lets each sandbox write the workspace and the build caches, as belay's default profile does.
func runnersFor(p *project) []runner {
	const peers = benchFiles + "/peers/node_modules/.bin/"
	caches := fmt.Sprintf("%q, %q", p.Path("~/.cache"), p.Path("~/.npm"))
	p.Write("~/.srt-settings.json", `{"network": {"allowedDomains": [], "deniedDomains": []},
		"filesystem": {"denyRead": [], "denyWrite": [], "allowWrite": [".", "/tmp", `+caches+`]}}`)
	return []runner{
		{name: "bare"},
		{"belay", []string{"belay", "run", "--"}, nil},
		{"bubblewrap", []string{
			"bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
			"--tmpfs", "/tmp", "--bind", p.Home, p.Home, "--",
		}, []string{"bwrap"}},
		{"codex", []string{
			peers + "codex", "sandbox", "-c", `sandbox_mode="workspace-write"`, "-c", "sandbox_workspace_write.writable_roots=[" + caches + "]", "--",
		}, []string{peers + "codex", "node"}},
		{"srt", []string{peers + "srt"}, []string{peers + "srt", "node", "bwrap", "socat", "rg"}},
	}
}

// run returns the command's output. If it fails under a peer, that costs only the peer's figure.
func (r runner) run(p *project, argv ...string) (output string, ok bool) {
	argv = slices.Concat(r.prefix, argv)
	output, err := outputOf(p.Command(argv[0], argv[1:]...))
	if r.needs == nil {
		must(p.t, err)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	return output, err == nil
}

// newBenchProject is a repository of Go's source tree that can stand in for GOROOT. /tmp/claude is srt's TMPDIR.
func newBenchProject(t *testing.T) *project {
	p := newProject(t)
	for _, program := range []string{"bash", "git", "go", "tar"} {
		sandtest.NeedProgram(t, program)
	}
	p.Write(".gitignore", "/app\n/large\n/scripts\n/some.tar\n/written\n")
	for _, w := range workloads {
		p.Write("scripts/"+w.name, fmt.Sprintf(`for ((pass = 0; pass < %d; pass++)); do
			start=$EPOCHREALTIME
			(%s) >/dev/null || exit
			echo "$start $EPOCHREALTIME"
		done`, w.passes, w.script))
	}
	setUp(p, `root=$(go env GOROOT)
		cp -rL "$root/src" "$root/VERSION" "$root/go.env" . && ln -s "$root/pkg" . && chmod -R u+w .
		find src -printf '%p\t%y\n' | sort | awk -F '\t' 'files < 5000 { print $1; files += $2 == "f" }' | tar cf some.tar --no-recursion -T -
		dd if=/dev/zero of=large bs=1M count=1024 status=none
		mkdir -p copies app ~/.cache/go-build ~/.npm ~/.codex /tmp/claude
		if [ -d `+benchFiles+`/npm-cache ]; then cp -r `+benchFiles+`/npm-cache/. ~/.npm; cp `+benchFiles+`/app/package*.json app; fi
		git init -q && git config gc.auto 0 && git config core.compression 0`)
	return p
}

// grow brings the workspace to so many copies of the tree, and returns its count of files.
func grow(p *project, copies int) int {
	// The pause keeps git from distrusting the files that are as new as its index.
	count, err := strconv.Atoi(strings.TrimSpace(setUp(p, fmt.Sprintf(`
		for n in $(seq 2 %d); do [ -d copies/$n ] || cp -r src copies/$n; done
		sleep 1 && git add -A && git commit -q --allow-empty -m files && sync -f . && git ls-files | wc -l`, copies))))
	must(p.t, err)
	return count
}

// setUp is Sh for what may outlast a test's patience.
func setUp(p *project, script string) string {
	output, err := outputOf(p.Command("sh", "-ec", script))
	must(p.t, err)
	return output
}

func outputOf(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(out), nil
}
