package sandbox

import (
	"os"

	"golang.org/x/sys/unix"
)

// serve does the supervisor's errands, and ends the run when it has gone.
func (p *pid1) serve(start chan<- struct{}) {
	for {
		m, err := p.wire.receive()
		if err != nil {
			if p.tier.Shared {
				go killUntilExit()
				reapAll()
			}
			os.Exit(1)
		}
		if m.Verb == verbExec {
			close(start)
			continue
		}
		go func() {
			reply := message{Verb: verbReply, ID: m.ID}
			var err error
			if reply.fds, err = p.errand(m); err != nil {
				reply.Text = err.Error()
			}
			_ = p.wire.send(reply)
			closeAll(reply.fds)
		}()
	}
}

func (p *pid1) errand(m message) ([]int, error) {
	switch m.Verb {
	case verbSocket:
		fd, err := unix.Socket(m.Number, m.Type|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return nil, err
		}
		return []int{fd}, nil
	case verbSeal:
		return nil, closeMemory()
	case verbTouch:
		return nil, touch(m.Text)
	case verbTell:
		return nil, p.tell(m.Number, m.Text)
	case verbSignal:
		if group := int(p.command.Load()); group != 0 {
			return nil, unix.Kill(-group, unix.Signal(m.Number))
		}
		return nil, unix.ESRCH
	default:
		return nil, unix.EINVAL
	}
}

// touch changes the modification time alone, which inotify reports as a write.
func touch(path string) error {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return err
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
}

func (p *pid1) tell(pid int, text string) error {
	// Until its first exec, the command shares PID 1's closed memory and streams.
	stderr := p.streams[2]
	if p.command.Load() != 0 {
		pidfd, err := unix.PidfdOpen(pid, 0)
		if err != nil {
			return err
		}
		defer unix.Close(pidfd)
		if stderr, err = unix.PidfdGetfd(pidfd, 2, 0); err != nil {
			return err
		}
		defer unix.Close(stderr)
	}
	_, err := unix.Write(stderr, []byte(text))
	return err
}
