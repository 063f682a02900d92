//go:build stress

package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/pprof"
)

// A build for the stress tests reports on itself: to each client of the socket
// that this names, its heap and goroutines as JSON, with their profiles beside the socket.
const vitalsVariable = "BELAY_TEST_VITALS"

func init() { //nolint:gochecknoinits // main is in a file without the tag
	path := os.Getenv(vitalsVariable)
	if path == "" {
		return
	}
	_ = os.Unsetenv(vitalsVariable)
	listener, err := net.Listen("unix", path)
	if err != nil {
		fmt.Fprintln(os.Stderr, "belay:", err)
		os.Exit(1)
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			reportVitals(conn, path)
		}
	}()
}

func reportVitals(conn net.Conn, path string) {
	defer conn.Close()
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	for _, name := range []string{"heap", "goroutine"} {
		if file, err := os.Create(path + "." + name); err == nil {
			_ = pprof.Lookup(name).WriteTo(file, 1)
			_ = file.Close()
		}
	}
	_ = json.NewEncoder(conn).Encode(struct{ Heap, Goroutines int }{int(memory.HeapAlloc), runtime.NumGoroutine()})
}
