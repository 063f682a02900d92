package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"belay/policy"
	"belay/policy/host"
	"belay/supervisor/control"
	"belay/supervisor/event"
	"belay/supervisor/mcp"
	"belay/supervisor/rpc"
)

// WrapAlone stands before one server outside any run, and returns its exit
// status. It has a run's policy, grants, prompts and log, and no sandbox. The
// client is on standard streams, or comes to the address listen.
func WrapAlone(options Options, target mcp.Target, listen string) (status int, err error) {
	options.Argv = []string{"belay", "mcp", "wrap", "--server", target.Name}
	r := &Run{options: options, done: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	defer func() {
		r.cancel()
		r.watchers.Wait()
		err = errors.Join(err, r.unwind())
	}()
	for _, stage := range []func() error{r.checkOptions, r.loadAlone, r.openLogs, r.announce, r.openApprovals, r.openTools, r.openDesk} {
		if err := stage(); err != nil {
			return 0, err
		}
	}
	r.watchers.Go(r.watchPolicy)
	r.watchers.Go(r.printAlone)
	defer func() {
		r.Emit(event.Event{Kind: event.KindRun, Op: "exit", Target: fmt.Sprint("status ", status), Decision: policy.Allow, Quiet: true})
	}()
	if listen != "" {
		return 0, r.listenAlone(target, listen)
	}
	session, err := r.tools.guard.Open(target.Name, 0)
	if err != nil {
		return 0, err
	}
	started, err := target.Start()
	if err != nil {
		return 0, err
	}
	session.Relay(r.ctx, rpc.NewStream(os.Stdin, os.Stdout), rpc.NewStream(started.From, started.To))
	_ = started.To.Close() // it may be closed already
	return started.Wait(), nil
}

func (r *Run) loadAlone() error {
	// Desktop clients start their servers in /, which can be no workspace.
	if r.place.Workspace == "/" {
		r.place.Workspace = r.place.Home
	}
	r.info.Workspace, r.loading = r.place.Workspace, r.options.Loading(r.place)
	loaded, err := policy.Load(r.loading)
	r.policy.Store(loaded)
	return err
}

// openDesk lets `belay approvals` answer. A rollback finds nothing here to pause.
func (r *Run) openDesk() error {
	idle := func() (func() error, error) { return func() error { return nil }, nil }
	server, err := control.Listen(control.Dir(r.place), r.info.ID, control.Handlers{Hold: idle, Desk: r.desk})
	if err == nil {
		r.onClose(server.Close)
	}
	return err
}

func (r *Run) printAlone() {
	printer := headlessPrinter{out: os.Stderr, said: map[string]bool{}}
	for {
		select {
		case <-printer.catchUp(r.Events()):
		case <-printer.announce(r.desk):
		case <-r.ctx.Done():
			printer.catchUp(r.Events())
			return
		}
	}
}

func (r *Run) listenAlone(target mcp.Target, address string) error {
	if name, _, err := net.SplitHostPort(address); err != nil || name != host.Local && !net.ParseIP(name).IsLoopback() {
		return fmt.Errorf("will not listen on %q\nhint: give a loopback address and a port, as in 127.0.0.1:8931", address)
	}
	proxy, err := r.tools.guard.Proxy(target.Name, target.Remote)
	if err != nil {
		return err
	}
	ended, stop := signal.NotifyContext(r.ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	r.notice(event.KindRun, policy.OpListen, fmt.Sprintf("%s is at http://%s/mcp", target.Name, listener.Addr()))
	server := httpServer(proxy)
	context.AfterFunc(ended, func() { _ = server.Close() })
	if err := server.Serve(listener); ended.Err() == nil {
		return err
	}
	return nil
}
