package main

import "golang.org/x/sys/windows"

func dropTypedAhead() { _ = windows.FlushConsoleInputBuffer(windows.Stdin) }
