package main

import "golang.org/x/sys/unix"

func dropTypedAhead() { _ = unix.IoctlSetPointerInt(unix.Stdin, unix.TIOCFLUSH, unix.TCIFLUSH) }
