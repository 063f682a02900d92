//go:build dist

package packaging

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"belay/internal/sandtest"
)

// prepare makes the packages, and installs from a clone that is gone before any test starts.
const prepare = `
	git rev-parse HEAD >"$0/commit"
	./dist "$0/dist" "linux/$(go env GOARCH)"
	clone=$(mktemp -d)
	trap 'rm -rf "$clone"' EXIT
	git clone -q --depth 1 "file://$(git rev-parse --show-toplevel)" "$clone"
	cd "$clone"
	GOBIN="$0/go" GOFLAGS=-buildvcs=auto go install ./cmd/belay`

func TestMain(m *testing.M) {
	sandtest.MainWith(m, sandtest.Options{Prepare: func(bin string) error {
		if out, err := exec.Command("sh", "-ec", prepare, bin).CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	}})
}

// sh runs a script, which must succeed and print each text. $BIN has what prepare made.
func sh(t *testing.T, dir, script string, texts ...string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "BIN="+sandtest.Bin, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	out, err := cmd.CombinedOutput()
	if err != nil || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(out), text) }) {
		t.Fatalf("%s\nwant %q, got %v:\n%s", script, texts, err, out)
	}
	return string(out)
}

// doesItsJob has a belay guard a project, and take back what was allowed.
func doesItsJob(t *testing.T, belay string) {
	t.Helper()
	sandtest.NeedFUSE(t)
	if os.Getuid() == 0 {
		t.Fatal("the tests run as root")
	}
	dir := t.TempDir()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("B", belay)
	sh(t, dir, `mkdir src ~/.ssh; echo before >src/a; echo private | tee .env >~/.ssh/id`)
	sh(t, dir, `$B --version; $B doctor`, "commit "+strings.TrimSpace(sh(t, dir, "cat $BIN/commit")), "tier: full")
	out := sh(t, dir, `$B run -- sh -c 'echo after >src/a; cat .env ~/.ssh/id; rm -rf src; cat src/a'`, "after", "denied", ".env")
	if strings.Contains(out, "private") {
		t.Errorf("a secret was read:\n%s", out)
	}
	sh(t, dir, `$B checkpoint rollback last --yes; cat src/a; $B audit verify`, "before", "intact")
}

func TestGoInstall(t *testing.T) { doesItsJob(t, sandtest.Bin+"/go/belay") }

const dpkg = `dpkg --root="$PWD" --log=/dev/null --force-not-root --force-script-chrootless `

func TestTheDeb(t *testing.T) {
	sandtest.NeedProgram(t, "dpkg")
	root := t.TempDir()
	sh(t, root, `mkdir -p var/lib/dpkg etc/apparmor.d/abi; `+dpkg+`-i $BIN/dist/*.deb; test ! -L etc/apparmor.d/belay`)
	doesItsJob(t, root+"/usr/bin/belay")

	binary, err := elf.Open(root + "/usr/bin/belay")
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}
	sh(t, root, `zcat usr/share/man/man1/belay.1.gz`, ".TH BELAY 1", "belay checkpoint rollback", `\-\-reduced`)
	sh(t, root, `bash -ec '. usr/share/bash-completion/completions/belay; complete -p belay'; usr/bin/belay __complete check`, "__start_belay", "checkpoint")
	sh(t, root, `cat usr/share/zsh/vendor-completions/_belay usr/share/fish/vendor_completions.d/belay.fish`, "#compdef belay", "complete -c belay")

	// With AppArmor 4 the profile is linked in, and goes with the package.
	sh(t, root, `touch etc/apparmor.d/abi/4.0; `+dpkg+`-i $BIN/dist/*.deb; cat ".$(readlink etc/apparmor.d/belay)"`, `"/usr/bin/belay"`, "userns,")
	sh(t, root, dpkg+`-r belay; test ! -L etc/apparmor.d/belay; test ! -e usr/bin/belay`)
}

func TestTheRPMAndTheChecksums(t *testing.T) {
	sandtest.NeedProgram(t, "rpm")
	sh(t, sandtest.Bin+"/dist", `sha256sum --check SHA256SUMS`, ".deb: OK", ".rpm: OK", "_linux_")
	sh(t, t.TempDir(), `rpm --dbpath "$PWD" -qp --dump --scripts $BIN/dist/*.rpm | tee list; grep "^/usr/bin/belay .*$(sha256sum <$(ls $BIN/dist/*_linux_*) | cut -c-64) 0100755" list`,
		"man1/belay.1.gz", "completions/belay", "site-functions/_belay", "belay.fish", "apparmor/belay", "apparmor_parser -r")
}
