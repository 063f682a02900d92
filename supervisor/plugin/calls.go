package plugin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/tetratelabs/wazero/api"

	"belay/policy"
)

const (
	// hostModule has the calls that WASI lacks. Its name holds the version of their format.
	hostModule = "belay_v1"
	// maxMessage bounds a call, a body, and each output of a command.
	maxMessage = 1 << 20
)

var errTooLong = fmt.Errorf("the output is longer than %d bytes", maxMessage)

type fetchCall struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

type commandCall struct {
	Argv  []string `json:"argv"`
	Stdin string   `json:"stdin"`
}

type reply struct {
	Error  string `json:"error,omitempty"`
	Status int    `json:"status"`
	Body   string `json:"body,omitempty"`
	Stdout string `json:"stdout,omitempty"`
	Stderr string `json:"stderr,omitempty"`
}

// exchange makes a host function of a call: it takes JSON, and returns the length of the reply.
func exchange[Call any](serve func(*instance, Call) (reply, error)) func(*instance, api.Module, []uint64) uint64 {
	return func(i *instance, module api.Module, stack []uint64) uint64 {
		i.checkClock()
		var call Call
		if err := decode(guestBytes(module, stack), &call); err != nil {
			panic(fail(FailABI, "a host call cannot be read: %v", err))
		}
		answer, err := serve(i, call)
		if err != nil {
			answer = reply{Error: err.Error()}
		}
		i.reply, _ = json.Marshal(answer) // It holds only strings and a number.
		return uint64(len(i.reply))
	}
}

func (i *instance) copyReply(module api.Module, stack []uint64) uint64 {
	return uint64(copy(guestBytes(module, stack), i.reply))
}

// guestBytes is the part of the module's memory that an address and a length name.
func guestBytes(module api.Module, stack []uint64) []byte {
	if memory := module.ExportedMemory("memory"); memory != nil {
		if data, ok := memory.Read(api.DecodeU32(stack[0]), api.DecodeU32(stack[1])); ok {
			return data
		}
	}
	panic(fail(FailABI, "a host call points outside the exported memory"))
}

// decode takes one JSON object with no unknown key.
func decode[T any](data []byte, into *T) error {
	if len(data) > maxMessage {
		return fmt.Errorf("it is longer than %d bytes", maxMessage)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("something follows the object")
	}
	return nil
}

// fetch makes one HTTP request. It follows no redirect: the module may, by another call.
func (i *instance) fetch(call fetchCall) (reply, error) {
	request, err := http.NewRequestWithContext(i.ctx, call.Method, call.URL, strings.NewReader(call.Body))
	if err != nil {
		return reply{}, err
	}
	for name, value := range call.Headers {
		request.Header.Set(name, value)
	}
	usual := map[string]string{"http": "80", "https": "443"}[request.URL.Scheme]
	port, err := strconv.ParseUint(cmp.Or(request.URL.Port(), usual), 10, 16)
	if usual == "" || err != nil {
		return reply{}, errors.New("only http and https URLs with a valid port can be fetched")
	}
	to := policy.Request{Kind: policy.KindNetwork, Op: policy.OpConnect, Host: request.URL.Hostname(), Port: uint16(port)}
	if err := i.Allow(i.ctx, to); err != nil {
		return reply{}, err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return i.Dial(i.ctx, to.Host, to.Port)
	}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	var body capped
	_, err = io.Copy(&body, response.Body)
	return reply{Status: response.StatusCode, Body: string(body.data)}, err
}

func (i *instance) command(call commandCall) (reply, error) {
	if len(call.Argv) == 0 {
		panic(fail(FailABI, "a command has no argv"))
	}
	if err := i.Allow(i.ctx, policy.Request{Kind: policy.KindCommand, Op: policy.OpExec, Command: policy.Command{Argv: call.Argv}}); err != nil {
		return reply{}, err
	}
	var stdout, stderr capped
	status, err := i.Command(i.ctx, call.Argv, strings.NewReader(call.Stdin), &stdout, &stderr)
	return reply{Status: status, Stdout: string(stdout.data), Stderr: string(stderr.data)}, cmp.Or(stdout.err, stderr.err, err)
}

// capped collects output, and refuses what goes past maxMessage.
type capped struct {
	data []byte
	err  error
}

func (c *capped) Write(p []byte) (int, error) {
	if len(c.data)+len(p) > maxMessage {
		c.err = errTooLong
		return 0, c.err
	}
	c.data = append(c.data, p...)
	return len(p), nil
}
