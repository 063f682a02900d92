package supervisor

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"belay/internal/descriptors"
	"belay/internal/posix"
	"belay/policy"
	"belay/settings"
	"belay/supervisor/audit/keys"
	"belay/supervisor/event"
	"belay/supervisor/offline"
)

func (r *Run) checkOptions() (err error) {
	if err := checkApproval(r.options.Approval); err != nil {
		return err
	}
	if err := descriptors.Check(); err != nil {
		return err
	}
	if r.place, err = settings.Find(r.options.Workspace); err != nil {
		return err
	}
	keys.Withdraw(r.place.Settings.Audit.Key)
	r.info = Info{
		ID:   newID(),
		Argv: r.options.Argv, Agent: policy.AgentOf(filepath.Base(r.options.Argv[0])),
		Home: r.place.Home, Tier: "full", Started: time.Now(),
	}
	return nil
}

func newID() string {
	return time.Now().UTC().Format("20060102-150405.000-") + strings.ToLower(rand.Text()[:4])
}

// checkWorkspace refuses the folders in which "the workspace is the agent's" would give away everything.
func checkWorkspace(place settings.Place) error {
	const hint = "\nhint: change to a project's folder, or name one with --workspace"
	switch {
	case posix.Within(place.Home, place.Workspace):
		return fmt.Errorf("will not run in %s: the agent could read and change all of your home folder, and each checkpoint would cover it%s", place.Workspace, hint)
	case posix.WithinAny(place.Workspace, place.Hidden()):
		return fmt.Errorf("will not run in %s, which is belay's own%s", place.Workspace, hint)
	case posix.WithinAny(place.Workspace, []string{"/proc", "/sys"}) || place.Workspace == "/dev":
		return fmt.Errorf("will not run in %s, which is the kernel's%s", place.Workspace, hint)
	default:
		return nil
	}
}

func (r *Run) isHidden(path string) bool { return posix.WithinAny(path, r.loading.Hidden) }

// loadPolicy finds the command and loads the policy. Each depends on the other:
// the policy opens the command's install folder, and may fix PATH.
func (r *Run) loadPolicy() error {
	if err := checkWorkspace(r.place); err != nil {
		return err
	}
	if err := r.loadFor(os.Getenv("PATH")); err != nil {
		return err
	}
	if err := r.askTrust(); err != nil {
		return err
	}
	if fixed := r.policy.Load().Options().Path; fixed != nil {
		if err := r.loadFor(strings.Join(fixed, ":")); err != nil {
			return err
		}
	}
	r.info.Workspace, r.info.Profile = r.place.Workspace, r.policy.Load().Profile()
	r.facts = offline.NewFacts(r.info.Workspace, r.created, r.isScratch)
	return checkAgentList(r.place.Settings.Agents, r.options.Argv[0], r.program)
}

func (r *Run) loadFor(searchPath string) (err error) {
	if r.program, err = FindProgram(r.options.Argv[0], searchPath, r.place.Workspace); err != nil {
		return err
	}
	r.loading = r.options.Loading(r.place)
	r.loading.Agent, r.loading.Readable = r.info.Agent, append(installPlaces(r.program, r.place), r.options.Readable...)
	loaded, err := policy.Load(r.loading)
	r.policy.Store(loaded)
	return err
}

func (r *Run) announce() error {
	r.Emit(event.Event{
		Kind: event.KindRun, Op: "start", Decision: policy.Allow, Quiet: true, Dir: r.info.Workspace, Policy: r.policy.Load().Digest(),
		Target: event.Shorten(policy.Command{Argv: r.options.Argv}.String(), maxTarget),
	})
	r.tellOfPolicy(r.policy.Load(), nil)
	return nil
}

func (r *Run) warnOfOuterRepository() error {
	top := r.facts.Top()
	if top != r.info.Workspace && !r.judge(policy.Request{Kind: policy.KindFile, Op: policy.OpRead, Path: top + "/.git/HEAD"}).Permits() {
		r.Emit(event.Event{
			Kind: event.KindRun, Op: "workspace", Target: "git will not work, since the repository lies outside the workspace",
			Instead: "add --workspace " + top + "; the command still starts in this folder",
		})
	}
	return nil
}
