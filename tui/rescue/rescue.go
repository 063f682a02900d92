// Package rescue reports a crash, and puts the terminal right when belay dies with
// its screen up. No deferred call outlasts a panic on another goroutine, a fatal error
// or SIGKILL, so a small second process stands by. Start with Guard and Arm; main calls Main.
package rescue

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/debug"
	"strconv"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"

	"belay/supervisor/model/dlp"
)

// name is the standby's argv[0].
const name = "belay-rescue"

// The standby's descriptors, beside the terminal on its standard output.
const (
	crashFD = 3 + iota
	heldFD
)

// reset undoes each mode that the screen may have set.
const reset = ansi.ResetModeSynchronizedOutput + ansi.ResetStyle + "\x1b]8;;\x1b\\" +
	"\x1b[<u" + ansi.ResetModifyOtherKeys + ansi.ResetModeAltScreenSaveCursor +
	ansi.ResetModeMouseButtonEvent + ansi.ResetModeMouseAnyEvent + ansi.ResetModeMouseExtSgr +
	ansi.ResetModeFocusEvent + ansi.ResetModeBracketedPaste + ansi.ResetModeUnicodeCore +
	ansi.SetModeAutoWrap + "\x1b[0 q" + ansi.ResetCursorColor + ansi.SetModeTextCursorEnable

// Arm starts the standby for the terminal on standard output, which must not be
// in raw mode yet. Until disarm is called, what belay writes to standard error
// is held back, since it would tear the screen and then vanish with it.
func Arm() (disarm func() error, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("start the process that restores the terminal: %w", err)
		}
	}()
	modes, err := unix.IoctlGetTermios(unix.Stdout, unix.TCGETS)
	if err != nil {
		return nil, err
	}
	// A pipe of one packet: a crash's first write wakes the standby, and its
	// second waits. So the terminal is right before the shell takes it back.
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_DIRECT); err != nil {
		return nil, err
	}
	crashOut, crashIn := os.NewFile(uintptr(pipe[0]), "crash"), os.NewFile(uintptr(pipe[1]), "crash")
	defer crashOut.Close()
	defer crashIn.Close()
	if _, err := unix.FcntlInt(crashIn.Fd(), unix.F_SETPIPE_SZ, 1); err != nil {
		return nil, err
	}
	memory, err := unix.MemfdCreate("stderr", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	held := os.NewFile(uintptr(memory), "stderr")
	stderr, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, errors.Join(err, held.Close())
	}

	Unwatch()
	context := currentContext()
	standby := newStandby(context, crashOut, held)
	standby.Stdout = os.Stdout
	for _, flags := range []uint32{modes.Iflag, modes.Oflag, modes.Cflag, modes.Lflag} {
		standby.Args = append(standby.Args, strconv.FormatUint(uint64(flags), 10))
	}
	if err := standby.Start(); err != nil {
		return nil, errors.Join(err, held.Close(), unix.Close(stderr))
	}
	disarm = func() error {
		defer held.Close()
		dismiss(standby)
		watch.armed = false
		Watch()
		err := errors.Join(unix.Dup2(stderr, unix.Stderr), unix.Close(stderr), printHeld(unread(held)))
		if text, _ := io.ReadAll(io.LimitReader(unread(held), maxTrace)); bytes.Contains(text, []byte(caught)) {
			context.tell(string(text))
		}
		return err
	}
	watch.armed = true
	if err := errors.Join(debug.SetCrashOutput(crashIn, debug.CrashOptions{}), unix.Dup2(memory, unix.Stderr)); err != nil {
		return nil, errors.Join(err, disarm())
	}
	return disarm, nil
}

// unread reads the held text from its start, at an offset of its own.
func unread(held *os.File) io.Reader { return io.NewSectionReader(held, 0, math.MaxInt32) }

// printHeld prints what has been held since the last call.
func printHeld(held io.Reader) error {
	text, err := io.ReadAll(held)
	if err == nil && len(text) > 0 {
		_, err = os.Stderr.WriteString(dlp.Mask(string(text)))
	}
	return err
}

// Main returns at once unless this process is the standby, and then never.
func Main() {
	if len(os.Args) == 0 || os.Args[0] != name {
		return
	}
	// Only a standby for the screen is given the terminal's modes.
	if len(os.Args) != 5 {
		reportCrash(os.NewFile(crashFD, "crash"))
		os.Exit(0)
	}
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: crashFD, Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	// There is nobody to tell of a failure from here on.
	_, _ = os.Stdout.WriteString(reset)
	// A shell that has the terminal back may have set modes of its own. Only raw mode has no ISIG.
	if modes, err := unix.IoctlGetTermios(unix.Stdout, unix.TCGETS); err == nil && modes.Lflag&unix.ISIG == 0 {
		for i, flags := range []*uint32{&modes.Iflag, &modes.Oflag, &modes.Cflag, &modes.Lflag} {
			before, _ := strconv.ParseUint(os.Args[i+1], 10, 32)
			*flags = uint32(before)
		}
		_ = unix.IoctlSetTermios(unix.Stdout, unix.TCSETS, modes)
	}
	// The runtime writes each piece to standard error and then to the pipe.
	held, crash := os.NewFile(heldFD, "stderr"), os.NewFile(crashFD, "crash")
	rest, packet := unread(held), make([]byte, os.Getpagesize())
	for open := true; open; {
		_, err := crash.Read(packet)
		open = err == nil
		_ = printHeld(rest)
	}
	reportCrash(unread(held))
	os.Exit(0)
}
