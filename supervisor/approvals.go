package supervisor

import (
	"fmt"
	"path/filepath"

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
