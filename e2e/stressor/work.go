//go:build stress

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"belay/internal/churn"
)

// work SEED never ends. It changes the folder "tree" at random, starts programs,
// uses the folder that an editor saves in, and notes each file in "done" that it has finished.
func work(args []string) error {
	changes := churn.New("tree", uint64(number(args[0])))
	jobs := []func(i int){
		func(int) { changes.Do(5) },
		func(int) { _ = exec.Command("./script").Run() },
		func(i int) {
			name := fmt.Sprint("edited/inside", i%4)
			_ = os.WriteFile(name, nil, 0o644)
			_ = os.Remove(name)
		},
		func(i int) { _, _ = os.ReadFile(fmt.Sprint("edited/", i%8)) },
		func(i int) {
			name := fmt.Sprint("done/", i)
			if os.WriteFile(name, []byte(strings.Repeat(name, 100)), 0o644) == nil {
				_ = os.WriteFile(name+".whole", nil, 0o644)
			}
		},
	}
	return together(len(jobs), func(job int) error {
		for i := 0; ; i++ {
			jobs[job](i)
		}
	})
}
