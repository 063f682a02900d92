package offline

import (
	"fmt"
	"net/url"
	"os"
	"strings"

	"belay/internal/posix"
	"belay/policy"
	"belay/settings"
)

// ClosesApprovals reports whether a socket of the host leads to approvals: another
// run's own, or a session bus, behind which the keyring holds the app's secret.
func ClosesApprovals(path string) bool {
	if settings.IsControlSocket(path) || strings.HasPrefix(posix.Base(path), "dbus-") || posix.Base(posix.Dir(path)) == "keyring" && posix.Base(path) == "control" {
		return true
	}
	buses := append(busPaths(os.Getenv("DBUS_SESSION_BUS_ADDRESS")), os.Getenv("XDG_RUNTIME_DIR")+"/bus", fmt.Sprintf("/run/user/%d/bus", os.Getuid()))
	socket, _ := posix.Stat(path)
	for _, each := range buses {
		if bus, err := posix.Stat(each); err == nil && os.SameFile(bus, socket) {
			return true
		}
	}
	return false
}

// busPaths finds the paths in a D-Bus address, as in unix:path=/run/bus,guid=1f;tcp:port=7.
func busPaths(address string) (paths []string) {
	for each := range strings.SplitSeq(address, ";") {
		_, pairs, _ := strings.Cut(each, ":")
		for pair := range strings.SplitSeq(pairs, ",") {
			if escaped, ok := strings.CutPrefix(pair, "path="); ok {
				path, _ := url.PathUnescape(escaped)
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// OwnSocket is the verdict on such a socket.
var OwnSocket = policy.Verdict{
	Decision: policy.Deny, Rule: "approvals", Fixed: true,
	Reason: "the socket leads to belay's approvals or to the keyring, and no rule opens it",
}
