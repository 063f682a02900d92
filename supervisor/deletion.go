package supervisor

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"belay/internal/posix"
	"belay/policy"
	"belay/supervisor/sandbox"
)

// massDeletionRule names the guard in events and grants.
const massDeletionRule = "mass-deletion"

// deletionTally counts the files of the user's that one command has deleted.
type deletionTally struct {
	// mu is held while a person is asked, so the command's other threads wait too.
	mu    sync.Mutex
	files int
	// answer is set once the question has been settled.
	answer *policy.Verdict
}

// weighDeletion asks once when a command, by whatever means, has deleted more
// of the user's work than the policy's threshold.
func (r *Run) weighDeletion(ctx context.Context, pid int, path string) error {
	threshold := r.policy.Load().Options().MassDelete
	if !posix.Within(path, r.info.Workspace) {
		return nil
	}
	tally := &r.agentDeletion
	var culprit policy.Command
	var weighed bool
	r.procs.with(pid, func(p *process) {
		if p.job != nil {
			tally = &p.job.deletion
		}
		culprit, weighed = policy.Command{Program: p.program, Argv: p.argv}, p.execs.weighed
		for _, each := range p.lineage() {
			weighed = weighed || each.execs.weighed && len(each.execs.approved) > 0
		}
	})
	// Switching branches, stashing and packing delete much and lose nothing. What
	// git does destroy has been judged at its exec.
	if filepath.Base(culprit.Program) == "git" {
		r.facts.Shelve(path)
		return nil
	}
	if threshold <= 0 || weighed || isFolder(path) || !r.facts.IsWork(path) {
		return nil
	}
	tally.mu.Lock()
	defer tally.mu.Unlock()
	if tally.files < threshold {
		tally.files++
		return nil
	}
	if tally.answer == nil {
		outcome := r.askToDeleteMore(ctx, pid, culprit, tally.files, path)
		if ctx.Err() != nil {
			return unix.EINTR
		}
		tally.answer = &outcome
	}
	if !tally.answer.Permits() {
		return unix.EACCES
	}
	return nil
}

func (r *Run) askToDeleteMore(ctx context.Context, pid int, culprit policy.Command, deleted int, next string) policy.Verdict {
	return r.settleExec(ctx,
		policy.Request{Kind: policy.KindCommand, Op: policy.OpDelete, PID: pid, Command: culprit},
		policy.Verdict{
			Decision: policy.Ask, Rule: massDeletionRule, Category: "file-deletion",
			Reason:  "it is deleting the user's work in bulk",
			Detail:  fmt.Sprintf("%d files so far, and %s is next", deleted, next),
			Instead: "delete only what the task needs; what has gone can be rolled back",
		})
}

func isFolder(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

// isScratch reports whether a path outside the workspace is private to the run,
// a cache, or in one of the dot-folders of home that the agent keeps its state in.
func (r *Run) isScratch(path string) bool {
	if posix.Within(r.info.Workspace, path) {
		return false
	}
	switch r.box.MountOf(path) {
	case sandbox.Scratch, sandbox.Direct:
		return true
	case sandbox.Served:
		return strings.HasPrefix(path, r.place.Home+"/.") &&
			r.policy.Load().Judge(policy.Request{Kind: policy.KindFile, Op: policy.OpDelete, Path: path}, nil).Permits()
	default:
		return false
	}
}
