package main

import "golang.org/x/sys/unix"

func dropTypedAhead() { _ = unix.IoctlSetInt(unix.Stdin, unix.TCFLSH, unix.TCIFLUSH) }
