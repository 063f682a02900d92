package handover

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"belay/assets"
)

// instance is the VM's name.
const instance = "belay"

// Lima is the guest on macOS: a VM made from assets.Lima.
type Lima struct{}

// status is Running, Stopped or the like, or "" if there is no such VM.
func (Lima) status() (string, error) {
	out, err := exec.Command("limactl", "list", "--format", "{{.Name}} {{.Status}}").Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("nothing can be enforced on macOS itself, and Lima, which runs Linux for it, is not installed\nhint: brew install lima")
	} else if err != nil {
		return "", fmt.Errorf("limactl list: %w\nhint: run it to see why", err)
	}
	for line := range strings.Lines(string(out)) {
		if status, ok := strings.CutPrefix(strings.TrimSpace(line), instance+" "); ok {
			return status, nil
		}
	}
	return "", nil
}

// Exists reports whether the VM has been made.
func (l Lima) Exists() bool {
	status, _ := l.status()
	return status != ""
}

func (l Lima) prepare(c Call) ([]string, error) {
	status, err := l.status()
	switch {
	case err != nil:
		return nil, err
	case !within(c.Dir, c.Home):
		// The VM may have a folder of its own by the same name.
		return nil, fmt.Errorf("%s is outside your home folder, which is all that the VM shares\nhint: move the project beneath %s", c.Dir, c.Home)
	case status == "" && !c.Makes:
		return nil, errors.New("that takes belay's Linux VM, which has not been made yet\nhint: `belay doctor` or the first run makes it")
	case status == "":
		err = limactl(c, "making its Linux VM, which takes a few minutes", assets.Lima, "create", "--tty=false", "--name="+instance, "-")
	}
	if err == nil && status != "Running" {
		err = limactl(c, "starting its Linux VM", "", "start", "--tty=false", instance)
	}
	return []string{"limactl", "shell", "--workdir", "/", instance}, err
}

// limactl keeps off the standard input and output, which are the command's.
func limactl(c Call, doing, input string, args ...string) error {
	fmt.Fprintln(c.Stderr, "belay:", doing)
	cmd := exec.Command("limactl", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), c.Stderr, c.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("limactl %s: %w\nhint: belay needs Lima 2.0 or later; `limactl delete %s` lets it begin again", args[0], err, instance)
	}
	return nil
}

func (Lima) installHint() string {
	return "put belay's .deb in this folder, then: limactl shell " + instance + " sudo apt-get install ./belay_*.deb"
}
