package plugin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"belay/policy"
)

// version is that of the question's format.
const version = 1

// question is a request as a module reads it on its standard input.
type question struct {
	Version   int         `json:"v"`
	Kind      policy.Kind `json:"kind"`
	Op        policy.Op   `json:"op"`
	Workspace string      `json:"workspace"`
	Path      string      `json:"path,omitempty"`
	To        string      `json:"to,omitempty"`
	Program   string      `json:"program,omitempty"`
	Argv      []string    `json:"argv,omitempty"`
	Dir       string      `json:"dir,omitempty"`
	Host      string      `json:"host,omitempty"`
	Port      uint16      `json:"port,omitempty"`
}

// Answer is what a module writes to its standard output.
type Answer struct {
	Decision policy.Decision `json:"decision"`
	Reason   string          `json:"reason"`
	Message  string          `json:"message"`
}

// Judge puts a request to the module, in place of the host's standard streams.
// It returns the fuel used after a failure too. Its errors are of type *Error.
func (m *Module) Judge(ctx context.Context, host Host, workspace string, r policy.Request) (Answer, int64, error) {
	input, _ := json.Marshal(question{ // It holds only strings and numbers.
		version, r.Kind, r.Op, workspace, r.Path, r.To, r.Command.Program, r.Command.Argv, r.Command.Dir, r.Host, r.Port,
	})
	var stdout, stderr capped
	host.Stdin, host.Stdout, host.Stderr = bytes.NewReader(append(input, '\n')), &stdout, &stderr
	result, err := m.Run(ctx, host)
	var answer Answer
	if failure, ok := errors.AsType[*Error](err); ok {
		return answer, result.Fuel, failure
	}
	switch err := cmp.Or(stdout.err, decode(stdout.data, &answer)); {
	case result.Status != 0:
		said, _, _ := strings.Cut(string(stderr.data), "\n")
		return Answer{}, result.Fuel, fail(FailTrap, "it ended with status %d: %.200q", result.Status, said)
	case err != nil:
		return Answer{}, result.Fuel, fail(FailABI, "its answer cannot be read: %.200s", err)
	case !slices.Contains([]policy.Decision{policy.Allow, policy.Audit, policy.Ask, policy.Deny}, answer.Decision):
		return Answer{}, result.Fuel, fail(FailABI, "its decision is %.40q, not allow, audit, ask or deny", answer.Decision)
	default:
		return answer, result.Fuel, nil
	}
}
