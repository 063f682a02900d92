package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"belay/internal/posix"
	"belay/policy"
	"belay/settings"
	"belay/supervisor/event"
	"belay/supervisor/gate"
	"belay/supervisor/gateway"
	"belay/supervisor/sandbox"
	"belay/supervisor/workfs"
)

// launchEarly has PID 1 start while the policy loads, which takes about as long.
func (r *Run) launchEarly() error {
	early, tier, streams := make(chan *sandbox.Sandbox, 1), r.tier, r.streams()
	r.early = early
	go func() {
		box, _ := sandbox.Launch(tier, streams)
		early <- box
	}()
	r.onClose(r.dropEarly)
	return nil
}

func (r *Run) takeEarly() (box *sandbox.Sandbox) {
	if r.early != nil {
		box, r.early = <-r.early, nil
	}
	return box
}

func (r *Run) dropEarly() error {
	if box := r.takeEarly(); box != nil {
		return box.Close()
	}
	return nil
}

// launch starts PID 1 if it has not been, so that it gets going while the
// supervisor does other things. If that fails, build tries again and deals with it.
func (r *Run) launch() error {
	if r.box = r.takeEarly(); r.box == nil {
		r.box, _ = sandbox.Launch(r.tier, r.streams())
	}
	r.onClose(r.razeSandbox)
	return nil
}

func (r *Run) streams() sandbox.Streams {
	o := r.options
	if o.Terminal != nil {
		return sandbox.Streams{Err: os.Stderr}
	}
	return sandbox.Streams{In: cmp.Or(o.Stdin, os.Stdin), Out: cmp.Or(o.Stdout, os.Stdout), Err: cmp.Or(o.Stderr, os.Stderr)}
}

// stopSandbox ends the processes, and then the file system under them.
func (r *Run) stopSandbox() error {
	if r.box != nil {
		r.box.Kill()
	}
	if r.files != nil {
		return r.files.Close()
	}
	return nil
}

// razeSandbox also waits until the kernel has taken it all apart.
func (r *Run) razeSandbox() error {
	err := r.stopSandbox()
	if r.box != nil {
		err = errors.Join(err, r.box.Close())
	}
	return err
}

// build makes the full sandbox or, with the user's leave, the best that can be had.
func (r *Run) build() error {
	spec := r.plan()
	err := r.raise(spec)
	if lacked, ok := errors.AsType[*sandbox.MissingError](err); ok {
		_ = r.razeSandbox() // It has failed already.
		r.box, r.files = nil, nil
		if err = r.chooseTier(lacked); err == nil {
			err = r.raise(spec)
		}
	}
	// This much comes before the store closes.
	r.onClose(r.stopSandbox)
	return err
}

// plan is the sandbox and the command, whatever the tier.
func (r *Run) plan() sandbox.Spec {
	rules := r.policy.Load()
	spec := sandbox.Spec{
		Layout:           r.layout(),
		Files:            resolverFiles(),
		Links:            map[string]string{},
		FUSEOptions:      workfs.MountOptions(sandbox.FUSEDevice, os.Geteuid(), os.Getegid()),
		NestedNamespaces: rules.Options().NestedNamespaces,
		ScratchSize:      int64(r.limiter.Memory),
		Terminal:         r.options.Terminal,
		Program:          r.program,
		Argv:             r.models.plan.Argv,
		Dir:              r.startDir(),
	}
	if r.family.parent != nil {
		r.fitChild(&spec)
	} else {
		spec.Env = r.networkEnvironment(r.environment(spec.Dir))
	}
	// Home may be known by a name that leads through a symlink, as on Fedora Atomic.
	if home := os.Getenv("HOME"); home != r.place.Home {
		spec.Links[home] = r.place.Home
	}
	if dir := os.Getenv("XDG_RUNTIME_DIR"); strings.HasPrefix(dir, "/run/") {
		spec.Layout.Private = append(spec.Layout.Private, dir)
	}
	if isBareScript(spec.Program) {
		spec.Program, spec.Argv = "/bin/sh", append([]string{"sh", spec.Program}, spec.Argv[1:]...)
	}
	return spec
}

// raise builds the sandbox in the run's tier, and serves its file system.
func (r *Run) raise(spec sandbox.Spec) (err error) {
	if r.box == nil {
		if r.box, err = sandbox.Launch(r.tier, r.streams()); err != nil {
			return err
		}
	}
	r.procs = processTable{box: r.box, byThread: map[int]*process{}, pruneAt: pruneEvery}
	spec.Traps, spec.Env = gate.Traps(r.tier), slices.Clone(spec.Env)
	if r.tier.Shared {
		for name, value := range gateway.SharedEnvironment() {
			spec.Env = setEnv(spec.Env, name, value)
		}
	} else {
		r.provideOpener(&spec)
		provideBinary(&spec)
	}
	r.provideDeputy(&spec)
	r.fitAgent(&spec)
	if err := r.routeRemotes(&spec); err != nil {
		return err
	}
	if r.tier.NoFUSE {
		if r.policy.Load().JudgesFiles() {
			return errors.New("without FUSE no plugin can be asked about files\nhint: take paths out of the plugin's rule")
		}
		if err := r.fitOutline(&spec); err != nil {
			return err
		}
	}
	err = r.box.Build(spec, func(fd int) (err error) {
		layout := spec.Layout
		pinned := slices.Concat(layout.Direct, layout.Private, layout.System, layout.Masked)
		for path := range spec.Files {
			pinned = append(pinned, path)
		}
		r.files, err = workfs.Serve(fd, workfs.Config{
			Decide: r.Decide, Apply: r.applyWatched, Hidden: r.loading.Hidden, Served: layout.Served, Pinned: pinned,
			Staged:     func(path string) bool { return r.policy.Load().Staged(path) },
			Returnable: func(path string) bool { return r.policy.Load().Returnable(path) },
			Touch:      r.box.Touch,
			Toucher:    r.box.IsFirst,
			Notice:     func(text string) { r.notice(event.KindRun, "files", text) },
		})
		return err
	})
	if r.box.Terminal != nil {
		r.onClose(r.box.Terminal.Close)
	}
	return err
}

// layout is the policy's, fitted to what exists on this machine.
func (r *Run) layout() policy.Layout {
	layout := r.policy.Load().Layout()
	missing := func(path string) bool { _, err := os.Lstat(path); return err != nil }
	// A mount point on a served tree must exist in the real one.
	unusable := func(dir string) bool { return os.MkdirAll(dir, 0o700) != nil }
	layout.Served = slices.DeleteFunc(slices.Clone(layout.Served), missing)
	layout.Direct = slices.DeleteFunc(slices.Clone(layout.Direct), unusable)
	layout.Private = slices.DeleteFunc(slices.Clone(layout.Private), func(dir string) bool {
		return posix.WithinAny(dir, layout.Served) && unusable(dir)
	})
	layout.Masked = slices.Clone(layout.Masked)
	for _, dir := range r.loading.Hidden {
		if posix.WithinAny(dir, slices.Concat(layout.System, layout.Direct)) && !unusable(dir) {
			layout.Masked = append(layout.Masked, dir)
		}
	}
	return layout
}

// startDir is the current folder if that is in the workspace, else the workspace.
func (r *Run) startDir() string {
	if r.family.parent != nil {
		if dir := filepath.Clean(r.family.spawn.Dir); posix.Within(dir, r.info.Workspace) && !r.policy.Load().Options().EmptyWorkspace {
			return dir
		}
		return r.info.Workspace
	}
	if dir, err := os.Getwd(); err == nil && posix.Within(settings.RealPath(dir), r.info.Workspace) {
		return settings.RealPath(dir)
	}
	return r.info.Workspace
}

// resolverFiles send every name but the machine's own to the gateway's resolver.
func resolverFiles() map[string]sandbox.File {
	hostname, _ := os.Hostname()
	return map[string]sandbox.File{
		"/etc/resolv.conf":   {Mode: 0o644, Content: "nameserver 127.0.0.1\n"},
		"/etc/hosts":         {Mode: 0o644, Content: fmt.Sprintf("127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.1.1 %s\n", hostname)},
		"/etc/nsswitch.conf": {Mode: 0o644, Content: "passwd: files\ngroup: files\nhosts: files dns\n"},
	}
}

func (r *Run) openGate() error {
	g, err := gate.Serve(r.box, gate.Handlers{
		Exec: r.execHandler(), Signal: r.signal, ConnectUnix: r.connectUnix, Refused: r.refused,
		Connect: r.connect, Send: r.send, Listen: r.listen, Bind: r.bind,
	})
	if err == nil {
		r.onClose(g.Close)
	}
	return err
}

// refused records a change that a read-only mount is about to refuse.
func (r *Run) refused(ctx context.Context, request policy.Request) {
	verdict := r.policy.Load().Judge(request, r.facts)
	if verdict.Decision != policy.Deny {
		verdict = policy.Verdict{Decision: policy.Deny, Rule: "read-only", Reason: "this folder is read-only in the sandbox"}
	}
	verdict.Fixed = true
	r.settle(ctx, request, verdict)
}
