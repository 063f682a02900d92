package gate

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestShebang(t *testing.T) {
	for head, want := range map[string][]string{
		"#!/bin/sh\necho":               {"/bin/sh"},
		"#! /usr/bin/env \t -S a b \nx": {"/usr/bin/env", "-S a b"},
		"#!/bin/sh\r\n":                 {"/bin/sh\r"},
		"#!\n":                          nil,
		"\x7fELF":                       nil,
	} {
		if got := shebang([]byte(head)); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", head, got, want)
		}
	}
}

func FuzzWhatComesFromACaller(f *testing.F) {
	f.Add([]byte("\x02\x00\x01\xbb\x7f\x00\x00\x01"))
	f.Add([]byte("\x01\x00/run/x\x00"))
	f.Add([]byte("#!a b"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		to, isInet := inetAddress(raw)
		if isInet && (!to.IsValid() || unixPath(raw) != "") {
			t.Errorf("%q is %v and %q", raw, to, unixPath(raw))
		}
		if words := shebang(raw); len(words) > 2 || slices.Contains(words, "") {
			t.Errorf("%q gave %q", raw, words)
		}
	})
}

func TestArgvIsReadWholeUpToTheKernelsLimits(t *testing.T) {
	read := func(argv []string) ([]string, error) {
		pointers, err := syscall.SlicePtrFromStrings(argv)
		if err != nil {
			t.Fatal(err)
		}
		defer runtime.KeepAlive(pointers)
		return (&memory{thread: os.Getpid()}).argv(uint64(uintptr(unsafe.Pointer(&pointers[0]))))
	}
	longest := strings.Repeat("x", maxArgument-1)
	want := append(slices.Repeat([]string{longest}, 16), "", "\xff", "last")
	if got, err := read(want); err != nil || !slices.Equal(got, want) {
		t.Errorf("%d arguments, %v", len(got), err)
	}
	for _, tooMuch := range [][]string{{longest + "x"}, slices.Repeat([]string{longest}, 49)} {
		if _, err := read(tooMuch); !errors.Is(err, unix.E2BIG) {
			t.Errorf("got %v, want E2BIG", err)
		}
	}
	if _, err := (&memory{thread: os.Getpid()}).argv(8); !errors.Is(err, unix.EFAULT) {
		t.Errorf("got %v, want EFAULT", err)
	}
}
