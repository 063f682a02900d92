//go:build stress

// Command stressor is the load that the stress tests run inside the sandbox. Its
// first argument names the load, which prints what came of it.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
)

func main() {
	loads := map[string]func(args []string) error{
		"deny": deny, "open": openAll, "dial": dial, "argv": argv, "deep": deep, "swap": swap, "work": work, "hoard": hoard,
	}
	if len(os.Args) < 2 || loads[os.Args[1]] == nil {
		log.Fatal("usage: stressor LOAD [ARG...]")
	}
	if err := loads[os.Args[1]](os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func number(text string) (n int) {
	if _, err := fmt.Sscan(text, &n); err != nil {
		log.Fatal(err)
	}
	return n
}

// together runs n calls at once.
func together(n int, do func(i int) error) (err error) {
	results := make(chan error)
	for i := range n {
		go func() { results <- do(i) }()
	}
	for range n {
		err = errors.Join(err, <-results)
	}
	return err
}
