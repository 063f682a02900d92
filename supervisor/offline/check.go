package offline

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"belay/internal/posix"
	"belay/policy"
	"belay/settings"
)

// Consult runs the plugins that a verdict is referred to, if it is.
type Consult func(*policy.Policy, policy.Options, policy.Request, policy.Verdict) policy.Verdict

// Check gives the verdict that a run would reach, and runs nothing. What is
// command, read, write, delete, connect, socket or mcp.
func Check(rules *policy.Policy, o policy.Options, what, target string, consult Consult) (policy.Verdict, error) {
	facts, dir := factsAtRest(o.Workspace), o.Workspace
	if here, err := os.Getwd(); err == nil && posix.Within(posix.From(settings.RealPath(here)), o.Workspace) {
		dir = posix.From(settings.RealPath(here))
	}
	path := posix.From(target)
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = o.Home + path[1:]
	} else if !posix.IsAbs(path) {
		path = dir + "/" + path
	}
	var request policy.Request
	var err error
	switch what {
	case "command":
		v := rules.JudgeText(target, dir, facts)
		for _, request := range execsIn(target, dir) {
			v = consult(rules, o, request, rules.Refer(request, v))
		}
		return v, nil
	case "connect":
		if request, err = connectRequest(target); err == nil {
			err = describeFor(rules, o, &request)
		}
	case "socket":
		request = policy.Request{Kind: policy.KindSocket, Op: policy.OpConnect, Path: policy.Resolve(path)}
		if ClosesApprovals(request.Path) {
			return OwnSocket, nil
		}
	case "mcp":
		request = policy.Request{Kind: policy.KindMCP, Op: policy.OpCall, Name: target}
		if !strings.Contains(target, "/") {
			err = fmt.Errorf("%q names no tool\nhint: write SERVER/TOOL, as in github/delete_repo", target)
		}
	default:
		request = PathRequest(policy.Op(what), path)
	}
	if err != nil {
		return policy.Verdict{}, err
	}
	return consult(rules, o, request, rules.Judge(request, facts)), nil
}

// PathRequest is what the file system would ask for the operation.
func PathRequest(op policy.Op, path string) policy.Request {
	request := policy.Request{Kind: policy.KindFile, Op: op, Path: policy.Resolve(path)}
	if op == policy.OpDelete {
		path = strings.TrimRight(path, "/")
		name := strings.LastIndexByte(path, '/') + 1
		request.Path = posix.Join(policy.Resolve(path[:name]), path[name:])
	}
	info, err := posix.Lstat(request.Path)
	request.IsDir = err == nil && info.IsDir()
	switch {
	case op == policy.OpRead && request.IsDir:
		request.Op = policy.OpList
	case op == policy.OpWrite && err != nil:
		request.Op = policy.OpCreate
	}
	return request
}

func connectRequest(target string) (policy.Request, error) {
	name, text, err := net.SplitHostPort(target)
	port, notPort := strconv.ParseUint(text, 10, 16)
	if err != nil || notPort != nil || port == 0 {
		return policy.Request{}, fmt.Errorf("%q is not a host and a port\nhint: write it as example.com:443 or [2001:db8::1]:443", target)
	}
	return policy.Request{Kind: policy.KindNetwork, Op: policy.OpConnect, Host: name, Port: uint16(port)}, nil
}

// execsIn lists the commands that a shell's text spells out, for the plugins.
func execsIn(text, dir string) (execs []policy.Request) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok {
			if argv, err := expand.Fields(&expand.Config{}, call.Args...); err == nil && len(argv) > 0 {
				c := policy.Command{Program: argv[0], Called: argv[0], Argv: argv, Dir: dir}
				execs = append(execs, policy.Request{Kind: policy.KindCommand, Op: policy.OpExec, Command: c})
			}
		}
	}
	return execs
}
