// Command churn changes the current folder at random, as its standard input
// says, and answers each line with a picture of the folder:
//
//	do N      make N changes
//	spawn N   have a new process make them
//
// With two arguments, a seed and N, it makes the changes and exits.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strconv"

	"belay/internal/churn"
)

func main() {
	seed, err := strconv.ParseUint(os.Args[1], 10, 64)
	check(err)
	c := churn.New(".", seed)
	if len(os.Args) > 2 {
		n, err := strconv.Atoi(os.Args[2])
		check(err)
		c.Do(n)
		return
	}
	dir, err := os.Getwd()
	check(err)
	for {
		var verb string
		var n int
		if _, err := fmt.Scanln(&verb, &n); errors.Is(err, io.EOF) {
			return
		}
		if seed++; verb == "spawn" {
			check(exec.Command("churn", fmt.Sprint(seed), fmt.Sprint(n)).Run())
		} else {
			c.Do(n)
		}
		picture, err := churn.Take(dir)
		check(err)
		check(json.NewEncoder(os.Stdout).Encode(picture))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
