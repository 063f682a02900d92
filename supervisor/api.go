package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"belay/checkpoint"
	"belay/internal/posix"
	"belay/policy"
	"belay/settings"
	"belay/supervisor/control/api"
	"belay/supervisor/event"
	"belay/supervisor/offline"
)

// kindAPI is that of what a caller of the API asks for. No grant for it covers the sandbox.
const kindAPI policy.Kind = "api"

func (r *Run) openAPI() error {
	if r.options.Approval != ApprovalAPI {
		return nil
	}
	server, err := api.Listen(api.Config{
		Settings: r.place.Settings.API, ConfigDir: r.place.Config, Enrolments: r.factors.Store,
		Desk: r.desk, Events: r.Events(), Submit: r.submit, Policy: r.showPolicy, SetPolicy: r.setPolicy,
		Marks: r.Checkpoints().Marks,
		Mark: func(ctx context.Context, label string) (checkpoint.Mark, error) {
			return r.Checkpoints().Create(ctx, label, nil)
		},
	})
	if err != nil {
		return err
	}
	r.onClose(server.Close)
	r.notice(event.KindRun, "api", "the API is at "+server.URL)
	return nil
}

func (r *Run) submit(ctx context.Context, s api.Submission, by string) (event.Event, error) {
	what, ok := map[string]string{"exec": "command", "call": "mcp", "read": "read", "write": "write", "delete": "delete", "connect": "connect"}[s.Op]
	if !ok {
		return event.Event{}, fmt.Errorf("%w: op is exec, read, write, delete, connect or call", api.ErrInvalid)
	}
	verdict, err := offline.Check(r.policy.Load(), r.loading, what, s.Target, ConsultDry)
	if err != nil {
		return event.Event{}, fmt.Errorf("%w: %w", api.ErrInvalid, err)
	}
	if what == "command" {
		verdict.Factor = r.factor(policy.KindCommand, verdict.Factor)
	}
	_, e := r.settle(context.WithValue(ctx, submitterKey{}, by), policy.Request{Kind: kindAPI, Op: policy.Op(s.Op), Name: s.Target}, verdict)
	return e, nil
}

// policyFile is the one that the API shows and replaces.
func (r *Run) policyFile() string {
	path, _ := filepath.Abs(cmp.Or(r.loading.File, filepath.Join(r.place.Config, policy.UserFile))) // it has been loaded by that name
	return path
}

func (r *Run) showPolicy() (api.Policy, error) {
	shown := api.Policy{File: r.policyFile(), Effective: r.policy.Load().Show()}
	if r.policyIsExposed() {
		return shown, nil
	}
	text, err := os.ReadFile(shown.File)
	if shown.Text = string(text); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return shown, err
}

// policyIsExposed reports whether the agent could put a symlink on the way to the policy's file.
func (r *Run) policyIsExposed() bool {
	path := r.policyFile()
	return posix.Within(path, r.info.Workspace) || posix.Within(settings.RealPath(path), r.info.Workspace)
}

func (r *Run) setPolicy(ctx context.Context, text, by string) error {
	if r.policyIsExposed() {
		return fmt.Errorf("%w: the policy's file is in the workspace\nhint: edit it there, or keep it elsewhere", api.ErrRefused)
	}
	path := settings.RealPath(r.policyFile())
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Beside the real one, its relative paths mean the same.
	err := withDraft(path, text, func(draft string) error {
		trial := r.loading
		trial.File = draft
		next, err := policy.Load(trial)
		if err == nil {
			err = r.checkDemands(next)
		}
		if err != nil {
			return fmt.Errorf("%w: %s", api.ErrInvalid, strings.ReplaceAll(err.Error(), draft, path))
		}
		return nil
	})
	if err != nil {
		return err
	}
	// A new policy can drop any rule, so it takes the strongest factor that one names.
	verdict := policy.Verdict{Decision: policy.Audit, Rule: "policy-change", Reason: by + " is replacing the policy"}
	for _, demand := range r.policy.Load().Demands() {
		if demand.Factor.Strength() > verdict.Factor.Strength() {
			verdict.Decision, verdict.Factor = policy.Ask, demand.Factor
		}
	}
	if outcome, e := r.settle(ctx, policy.Request{Kind: kindAPI, Op: "replace", Name: path + " with: " + text}, verdict); !outcome.Permits() {
		return fmt.Errorf("%w: the change was not approved (%s)", api.ErrRefused, e.Approval)
	}
	if err := withDraft(path, text, func(draft string) error { return os.Rename(draft, path) }); err != nil {
		return err
	}
	if !r.reload(false) {
		return errors.New("the file is saved, but the old policy stays in force: the run's events say why")
	}
	return nil
}

// withDraft calls use with a file beside path that holds the text, and leaves none behind.
func withDraft(path, text string, use func(draft string) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".policy-*.yaml")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return use(draft.Name())
}
