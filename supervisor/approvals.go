package supervisor

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"belay/approval"
	"belay/approval/enrol"
	"belay/approval/totp"
	"belay/policy"
	"belay/settings"
	"belay/supervisor/control"
	"belay/supervisor/model/secret"
)

// The values of Options.Approval that are no factor.
const (
	// ApprovalDeny asks nobody.
	ApprovalDeny = "deny"
	// ApprovalAPI serves the REST API.
	ApprovalAPI = "api"
)

// Factors are the user's. The app's secret is kept apart from the model proxy's keys, which a policy can name.
func Factors(dirs settings.Dirs, s settings.Approval) *approval.Factors {
	store := enrol.In(dirs.State)
	return approval.NewFactors(store, func() (totp.Vault, error) { return secret.Open(store.Dir) }, s.PagePort)
}

// GrantsFile holds the grants that last in a workspace.
func GrantsFile(place settings.Place) string {
	return filepath.Join(place.Project(place.Workspace), "grants.yaml")
}

func checkApproval(mode string) error {
	if mode == "" || mode == ApprovalDeny || mode == ApprovalAPI || policy.Factor(mode).Strength() > 0 {
		return nil
	}
	return fmt.Errorf("unknown approval %q\nhint: use --approval confirm, math, totp, webauthn, api or deny", mode)
}

func (r *Run) openApprovals() (err error) {
	s := r.place.Settings.Approval
	r.factors = Factors(r.place.Dirs, s)
	r.onClose(func() error { r.factors.Keys.Close(); return nil })
	if err := r.factors.Check(policy.Factor(r.options.Approval)); err != nil {
		return err
	}
	if err := r.checkDemands(r.policy.Load()); err != nil {
		return err
	}
	r.info.GrantsFile = GrantsFile(r.place)
	r.grants, err = approval.OpenGrants(r.info.GrantsFile)
	r.desk = &control.Desk{Run: r.info.ID, Workspace: r.info.Workspace, Grants: r.grants, Emit: r.Emit}
	r.approvals = approval.NewQueue(approval.Options{Timeout: s.Timeout, HoldBack: s.HoldBack, Grants: r.grants, Factors: r.factors, Page: r.desk.Page})
	r.desk.Queue = r.approvals
	return err
}

// checkDemands refuses a policy with a rule that could never be approved.
func (r *Run) checkDemands(rules *policy.Policy) error {
	for _, demand := range rules.Demands() {
		if err := r.factors.Check(demand.Factor); err != nil && r.options.Approval != ApprovalDeny {
			return fmt.Errorf("%s: %w, or start with --approval deny", demand.Source, err)
		}
	}
	return nil
}

// closesApprovals reports whether a socket of the host leads to approvals: another
// run's own, or a session bus, behind which the keyring holds the app's secret.
func closesApprovals(path string) bool {
	if control.IsSocket(path) || strings.HasPrefix(filepath.Base(path), "dbus-") || filepath.Base(filepath.Dir(path)) == "keyring" && filepath.Base(path) == "control" {
		return true
	}
	buses := append(busPaths(os.Getenv("DBUS_SESSION_BUS_ADDRESS")), os.Getenv("XDG_RUNTIME_DIR")+"/bus", fmt.Sprintf("/run/user/%d/bus", os.Getuid()))
	socket, _ := os.Stat(path)
	for _, each := range buses {
		if bus, err := os.Stat(each); err == nil && os.SameFile(bus, socket) {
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

var ownSocket = policy.Verdict{
	Decision: policy.Deny, Rule: "approvals", Fixed: true,
	Reason: "the socket leads to belay's approvals or to the keyring, and no rule opens it",
}
