package rescue

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"belay/supervisor/model/dlp"
)

// watchDelay spares a short command the cost of a second process.
const watchDelay = 100 * time.Millisecond

// contextVariable hands the standby its Context.
const contextVariable = "BELAY_RESCUE"

// watch is the process's, as the runtime's crash output is.
var watch struct {
	sync.Mutex
	context func() Context
	timer   *time.Timer
	standby *exec.Cmd
	// armed is set between Arm and its disarm, which the main goroutine calls.
	armed bool
}

// Guard runs main with crashes reported, and returns its status, or crashed if it panics.
// The context is called only when it is needed.
func Guard(context func() Context, crashed int, main func() int) (status int) {
	watch.context = context
	defer Unwatch()
	defer func() {
		// With the screen up, only its standby can put the terminal right, and it writes the report.
		if watch.armed {
			return
		}
		if value := recover(); value != nil {
			text := fmt.Sprintf("panic: %v\n\n%s", value, debug.Stack())
			fmt.Fprint(os.Stderr, dlp.Mask(text))
			context().tell(text)
			status = crashed
		}
	}()
	Watch()
	return main()
}

func currentContext() Context {
	if watch.context == nil {
		return Context{}
	}
	return watch.context()
}

// Watch has a standby report a crash that no deferred call sees, from a moment later on.
func Watch() {
	watch.Lock()
	defer watch.Unlock()
	if watch.timer != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(watchDelay, func() {
		watch.Lock()
		defer watch.Unlock()
		if c := currentContext(); watch.timer == timer && c.Dir != "" {
			_ = startWatcher(c) // without one, a crash still prints its stack
		}
	})
	watch.timer = timer
}

func startWatcher(c Context) error {
	crashOut, crashIn, err := os.Pipe()
	if err != nil {
		return err
	}
	defer crashOut.Close()
	defer crashIn.Close()
	// The output is set first, so that a standby which can be seen is one that will hear.
	if err := debug.SetCrashOutput(crashIn, debug.CrashOptions{}); err != nil {
		return err
	}
	standby := newStandby(c, crashOut)
	if err := standby.Start(); err != nil {
		return errors.Join(err, debug.SetCrashOutput(nil, debug.CrashOptions{}))
	}
	watch.standby = standby
	return nil
}

// Unwatch ends what Watch began.
func Unwatch() {
	watch.Lock()
	defer watch.Unlock()
	if watch.timer != nil {
		watch.timer.Stop()
	}
	if watch.standby != nil {
		dismiss(watch.standby)
	}
	watch.timer, watch.standby = nil, nil
}

func newStandby(c Context, files ...*os.File) *exec.Cmd {
	context, _ := json.Marshal(c) // strings always encode
	return &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{name}, Env: []string{"GOMAXPROCS=1", contextVariable + "=" + string(context)}, Dir: "/",
		Stderr: os.Stderr, ExtraFiles: files,
		// Outside the terminal's session, job control neither stops nor refuses it.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}

func dismiss(standby *exec.Cmd) {
	_ = standby.Process.Kill()                          // it may have gone already
	_ = standby.Wait()                                  // it ends by that signal
	_ = debug.SetCrashOutput(nil, debug.CrashOptions{}) // unsetting it cannot fail
}

// reportCrash is the standby's last act. It reads to the end, or the dying process would wait.
func reportCrash(trace io.Reader) {
	var c Context
	text, _ := io.ReadAll(io.LimitReader(trace, maxTrace))
	_, _ = io.Copy(io.Discard, trace)
	if json.Unmarshal([]byte(os.Getenv(contextVariable)), &c) == nil {
		c.tell(string(text))
	}
}

// Show runs a bubbletea program between Arm and its disarm.
func Show[Model any](run func() (Model, error)) error {
	disarm, err := Arm()
	if err != nil {
		return err
	}
	_, err = run()
	return errors.Join(err, disarm())
}
