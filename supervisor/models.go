package supervisor

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"belay/checkpoint"
	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/model"
	"belay/supervisor/model/dlp"
	"belay/supervisor/model/secret"
	"belay/supervisor/model/usage"
	"belay/supervisor/offline"
)

// maxScannedFile is the largest file of the workspace that is read for its secrets.
const maxScannedFile = 1 << 20

// models is the run's side of the model proxy.
type models struct {
	plan  *model.Plan
	proxy *model.Proxy
	// wary is set once a tool's result has read like a prompt injection.
	wary    atomic.Bool
	markers markerWatch
}

// Usage is what the run's model requests have used so far.
func (r *Run) Usage() usage.Total { return r.models.proxy.Usage() }

// planModels comes before the first event, so that the mask knows the withheld values.
func (r *Run) planModels() error {
	_, dropped := r.policy.Load().Environment(os.Environ(), r.options.KeepEnv)
	dlp.WithholdVariables(dropped)
	stored, err := secret.Open(r.place.State)
	if err != nil {
		return err
	}
	prices, err := usage.LoadPrices(r.place.Config)
	if err != nil {
		return err
	}
	r.models.plan, err = model.NewPlan(model.Setting{
		Agent: r.info.Agent, Argv: r.options.Argv, Environ: os.Environ(), Keep: r.options.KeepEnv, Home: r.place.Home, Stored: stored,
		Closed: offline.ClosedTo(r.policy.Load()),
	})
	if err != nil {
		return err
	}
	r.models.proxy = model.New(model.Config{
		Plan: r.models.plan, Prices: prices, Rules: r.modelRules, Judge: r.judge, Decide: r.Decide, Emit: r.Emit,
		Dial: func(ctx context.Context, request policy.Request) (net.Conn, error) {
			request.Wary = r.models.wary.Load()
			return r.gateway.Dial(ctx, request)
		},
		Turn: r.markTurn,
		Found: func(kind policy.Kind) {
			if kind == event.KindInjection {
				r.models.wary.Store(true)
			} else {
				r.models.markers.armed.Store(true)
			}
		},
	})
	return nil
}

func (r *Run) prepareSignIn() error {
	notice, err := r.models.plan.SelectGeminiKey(r.options.Terminal != nil)
	if notice != "" {
		r.notice(event.KindRun, "sign-in", notice)
	}
	return err
}

// modelRules is called for each request, which is when the values in .env come to matter.
func (r *Run) modelRules() (policy.Models, policy.DLP) {
	entries, _ := os.ReadDir(r.info.Workspace)
	for _, entry := range entries {
		r.withholdFile(filepath.Join(r.info.Workspace, entry.Name()))
	}
	rules := r.policy.Load()
	return rules.Models(), rules.DLP()
}

// withholdFile teaches DLP and the mask the values in a .env file that the agent may not read.
func (r *Run) withholdFile(path string) {
	if strings.HasPrefix(filepath.Base(path), ".env") && !r.root().judge(policy.Request{Kind: policy.KindFile, Op: policy.OpRead, Path: path}).Permits() {
		dlp.WithholdFile(readPlainFile(path))
	}
}

// readPlainFile returns nothing for a link, a pipe or a large file.
func readPlainFile(path string) []byte { return readUpTo(path, maxScannedFile) }

func readUpTo(path string, limit int64) []byte {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > limit {
		return nil
	}
	// The path has been judged as it stands, so no folder on the way may have become a link.
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, limit))
	return content
}

// markTurn lets the user go back to before a prompt.
func (r *Run) markTurn(prompt string) {
	r.beginStep(nil)
	if _, err := r.timeline.recorder.Mark(checkpoint.KindTurn, prompt); err != nil {
		r.notice(event.KindCheckpoint, "mark", "this prompt has no checkpoint: "+err.Error())
	}
}
