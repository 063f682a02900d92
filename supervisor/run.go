// Package supervisor is one run: it starts the sandbox and routes every request
// from it through one Decide. Start with Start, then Run.Decide.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"belay/approval"
	"belay/policy"
	"belay/settings"
	"belay/supervisor/control"
	"belay/supervisor/event"
	"belay/supervisor/gateway"
	"belay/supervisor/inner"
	"belay/supervisor/offline"
	"belay/supervisor/sandbox"
	"belay/supervisor/workfs"
)

// StatusFailed is the exit status of a run that belay itself could not carry out.
const StatusFailed = 125

// endPatience is how long End lets the command take after each signal.
const endPatience = 1500 * time.Millisecond

// Size is a terminal's size in cells.
type Size = sandbox.Size

// Options say what to run and how.
type Options struct {
	Argv []string
	offline.Selection
	// AskTrust, if set, asks the user whether to trust what the project brings.
	AskTrust func([]policy.Item) bool
	// Reduced accepts a weaker tier where the full one cannot be had. Without
	// it AskTier, if set, puts that to the user.
	Reduced bool
	AskTier func(Offer) Choice
	// CatchSignals has Run.Signals in force before the command's first instruction.
	CatchSignals bool
	// Readable are files outside the workspace that the command may read.
	Readable []string
	// KeepEnv names variables to keep that the policy would drop.
	KeepEnv    []string
	EventsFile string
	// Approval is the least factor for every prompt, ApprovalAPI or ApprovalDeny.
	// All but the last make a headless run wait for answers from elsewhere.
	Approval string
	// Terminal, if set, runs the command in a PTY, with a person to ask.
	// Without it the run is headless, and the command has belay's own streams.
	Terminal *Size
	// Stdin, Stdout and Stderr, if set, take the place of belay's own in a headless run.
	Stdin, Stdout, Stderr *os.File

	// deputy is belay's own path in a run for an editor, which then is asked.
	deputy string
}

// Info is what stays the same throughout a run.
type Info struct {
	ID   string
	Argv []string
	// Agent is the known agent that the command starts, or "".
	Agent           string
	Workspace, Home string
	Profile         string
	// Tier names the layers in force.
	Tier string
	// Dropped names the variables kept out of the environment.
	Dropped    []string
	Started    time.Time
	GrantsFile string
	// FirstMark is the checkpoint at the run's start.
	FirstMark uint64
}

// Run is a command in its sandbox, and all that watches over it.
type Run struct {
	options Options
	info    Info
	place   settings.Place
	// program is the command's path, and loading how its policy was loaded.
	program string
	loading policy.Options
	policy  atomic.Pointer[policy.Policy]
	// replacing is held while the policy is swapped for another.
	replacing sync.Mutex
	facts     *offline.Facts

	grants    *approval.Grants
	approvals *approval.Queue
	factors   *approval.Factors
	desk      *control.Desk
	journal   journal
	timeline  timeline

	tier sandbox.Tier
	// outline and scanner stand in for files where there is no FUSE.
	outline    policy.Outline
	scanner    *scanner
	ownSockets ownSockets

	// early yields PID 1, or nil, while that is being launched ahead of need.
	early chan *sandbox.Sandbox

	box     *sandbox.Sandbox
	files   *workfs.FS
	gateway *gateway.Gateway
	models  models
	tools   tools
	plugins plugins
	family  family
	inner   inner.Server
	procs   processTable
	steps   steps
	// agentDeletion counts for the agent itself, as a job does for a command.
	agentDeletion deletionTally
	freezer       freezer
	limiter       limiter
	clock         clock
	waitingLinks  atomic.Int32

	// ctx ends with the last process.
	ctx       context.Context
	cancel    context.CancelFunc
	watchers  sync.WaitGroup
	suspended chan struct{}
	caught    chan os.Signal
	done      chan struct{}
	status    int
	failure   atomic.Pointer[error]
	closers   []func() error
}

// Start builds the sandbox and starts the command in it. If it fails, the
// command has not started and nothing is left behind.
func Start(options Options) (*Run, error) {
	makeRoomForWaiters()
	postponeCollection()
	returnMemoryInLulls()
	r := newRun(options)
	err := r.start(
		r.launchEarly, r.checkOptions, r.loadPolicy, r.planModels, r.openLogs, r.announce, r.warnOfOuterRepository, r.prepareSignIn, r.openApprovals, r.openTools, r.setUpLimits,
		r.launch, r.record, r.build, r.startScanning, r.openControl, r.openNetwork, r.openInner, r.openGate, r.openAPI,
	)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func newRun(options Options) *Run {
	r := &Run{options: options, suspended: make(chan struct{}, 1), done: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

func (r *Run) start(stages ...func() error) error {
	for _, stage := range stages {
		if err := stage(); err != nil {
			r.cancel()
			return errors.Join(err, r.unwind())
		}
	}
	if r.options.CatchSignals {
		r.Signals()
	}
	if err := r.box.Exec(); err != nil {
		r.fail(err)
	}
	r.watchers.Go(r.watchStops)
	r.watchers.Go(r.watchLimits)
	r.watchers.Go(r.watchPolicy)
	go r.wait()
	return nil
}

func (r *Run) wait() {
	status, err := r.box.Wait()
	if err != nil {
		status = 128 + int(unix.SIGKILL)
		r.notice(event.KindRun, "killed", err.Error())
	}
	if r.failure.Load() != nil {
		status = StatusFailed
	}
	r.status = status
	r.outliveChildren()
	r.watchers.Wait()
	_ = r.scan(nil) // It has said so itself if it failed.
	r.closeNetwork()
	r.Emit(event.Event{Kind: event.KindRun, Op: "exit", Target: fmt.Sprint("status ", status), Decision: policy.Allow, Quiet: true})
	close(r.done)
}

// fail ends a run that belay can no longer answer for.
func (r *Run) fail(err error) {
	r.failure.CompareAndSwap(nil, &err)
	r.box.Kill()
}

// onClose adds to what Close undoes, last first.
func (r *Run) onClose(closer func() error) { r.closers = append(r.closers, closer) }

func (r *Run) unwind() (err error) {
	for _, closer := range slices.Backward(r.closers) {
		err = errors.Join(err, closer())
	}
	r.closers = nil
	return err
}

// Close kills what still runs and releases all that the run holds. It returns
// what made belay fail, if anything did.
func (r *Run) Close() error {
	r.box.Kill()
	<-r.done
	// If closing takes long, Ctrl+C cuts it short: the store and the log survive that.
	signal.Stop(r.caught)
	err := r.unwind()
	if failure := r.failure.Load(); failure != nil {
		err = errors.Join(*failure, err)
	}
	return err
}

// Info describes the run.
func (r *Run) Info() Info { return r.info }

// Settings are the user's, as they were at the start.
func (r *Run) Settings() settings.Settings { return r.place.Settings }

// Approvals is the queue of the run's prompts.
func (r *Run) Approvals() *approval.Queue { return r.approvals }

// Terminal is the master of the command's PTY, or nil in a headless run.
func (r *Run) Terminal() *os.File { return r.box.Terminal }

// Resize sets the size of the command's PTY.
func (r *Run) Resize(cols, rows int) error {
	conn, err := r.box.Terminal.SyscallConn()
	if err != nil {
		return err
	}
	size := &unix.Winsize{Col: uint16(cols), Row: uint16(rows)}
	return errors.Join(conn.Control(func(fd uintptr) { err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) }), err)
}

// Signal sends a signal to the command's process group, if it still runs.
func (r *Run) Signal(sig unix.Signal) { _ = r.box.SignalCommand(sig) }

// End asks the command to end, and kills the run if it does not.
func (r *Run) End() {
	go func() {
		_ = r.Resume()
		// An interactive shell ignores SIGTERM, and ends on a hang-up.
		for _, sig := range []unix.Signal{unix.SIGTERM, unix.SIGHUP, unix.SIGKILL} {
			r.Signal(sig)
			r.Continue()
			select {
			case <-r.done:
				return
			case <-time.After(endPatience):
			}
		}
		r.box.Kill()
	}()
}

// Done closes when every process of the run has ended.
func (r *Run) Done() <-chan struct{} { return r.done }

// Status is the command's exit status, as a shell gives it, once Done has closed.
func (r *Run) Status() int { return r.status }
