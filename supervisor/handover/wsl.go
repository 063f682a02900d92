package handover

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// WSL is the guest on Windows: the default distribution, if it runs under WSL2.
type WSL struct{}

// distribution finds the default one in a table whose headings and states are translated.
func (WSL) distribution() (string, error) {
	// With no distribution, or no WSL behind the wsl.exe that Windows comes with, this fails.
	out, _ := exec.Command("wsl.exe", "--list", "--verbose").Output()
	// The table is in UTF-16 unless WSL_UTF8 is set, and names are ASCII.
	for line := range strings.Lines(strings.ReplaceAll(string(out), "\x00", "")) {
		row := strings.Fields(line)
		switch {
		case len(row) < 4 || row[0] != "*":
		case row[len(row)-1] != "2":
			return "", fmt.Errorf("%s runs under WSL1, which has no Linux kernel\nhint: wsl --set-version %[1]s 2", row[1])
		case strings.HasPrefix(row[1], "docker-desktop"):
			return "", errors.New("WSL's default distribution is Docker's own\nhint: wsl --install Debian, then wsl --set-default Debian")
		default:
			return row[1], nil
		}
	}
	return "", errors.New("nothing can be enforced on Windows itself, and WSL2, which runs Linux for it, has no distribution here\nhint: wsl --install Debian")
}

// Exists reports whether there is such a distribution.
func (w WSL) Exists() bool {
	_, err := w.distribution()
	return err == nil
}

func (w WSL) prepare(Call) ([]string, error) {
	name, err := w.distribution()
	// With --exec no shell reads the arguments.
	return []string{"wsl.exe", "--distribution", name, "--exec"}, err
}

func (WSL) installHint() string {
	return "put belay's .deb in this folder, then: wsl sudo apt-get install ./belay_*.deb"
}
