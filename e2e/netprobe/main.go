// Command netprobe is the Go client and server of the end-to-end tests.
package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

func main() {
	verbs := map[string]func(args []string) error{"get": get, "talk": talk, "serve": serve, "pull": pull, "dials": dials, "posts": posts}
	if len(os.Args) < 3 || verbs[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: netprobe get|talk|serve|pull|dials|posts TARGET [ARG...]")
		os.Exit(2)
	}
	if err := verbs[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "netprobe:", err)
		os.Exit(1)
	}
}

// get prints the status and body of each URL.
func get(urls []string) error {
	for _, url := range urls {
		response, err := http.Get(url)
		if err != nil {
			return err
		}
		fmt.Print(response.StatusCode, " ")
		_, err = io.Copy(os.Stdout, response.Body)
		if err = errors.Join(err, response.Body.Close()); err != nil {
			return err
		}
	}
	return nil
}

// talk sends its input, ends its side, and prints the answer.
func talk(args []string) error {
	conn, err := net.Dial("tcp", args[0])
	if err != nil {
		return err
	}
	fmt.Println("connected")
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.CloseWrite()
		}
	}()
	_, err = io.Copy(os.Stdout, conn)
	return err
}

func serve(args []string) error {
	listener, err := net.Listen("tcp", args[0])
	if err != nil {
		return err
	}
	fmt.Println("listening")
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello from inside") })}
	return server.Serve(listener)
}

// pull reads all that a server sends, and prints the bytes a second.
func pull(args []string) error {
	conn, err := net.Dial("tcp", args[0])
	if err != nil {
		return err
	}
	began := time.Now()
	n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{conn}, make([]byte, 1<<20))
	fmt.Println(float64(n) / time.Since(began).Seconds())
	return err
}

// dials prints the median seconds from a dial to the server's first byte.
func dials(args []string) error {
	return median(args[1], func() (io.ReadCloser, error) { return net.Dial("tcp", args[0]) })
}

// posts prints the median seconds from posting a file to the answer's first byte.
func posts(args []string) error {
	body, err := os.ReadFile(args[2])
	if err != nil {
		return err
	}
	return median(args[1], func() (io.ReadCloser, error) {
		response, err := http.Post(args[0], "application/json", strings.NewReader(string(body)))
		if err != nil {
			return nil, err
		}
		if response.StatusCode != http.StatusOK {
			return nil, errors.Join(errors.New(response.Status), response.Body.Close())
		}
		return response.Body, nil
	})
}

func median(count string, open func() (io.ReadCloser, error)) error {
	n, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	times := make([]float64, n)
	for i := range times {
		began := time.Now()
		answer, err := open()
		if err != nil {
			return err
		}
		_, errFirst := answer.Read(make([]byte, 1))
		times[i] = time.Since(began).Seconds()
		_, errRest := io.Copy(io.Discard, answer)
		if err := errors.Join(errFirst, errRest, answer.Close()); err != nil {
			return err
		}
	}
	slices.Sort(times)
	fmt.Println(times[n/2])
	return nil
}
