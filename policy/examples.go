package policy

import (
	"strings"

	"belay/internal/posix"
	"belay/policy/glob"
	"belay/policy/host"
)

// Whether one set of globs lies within another policy is told by examples: a
// typical request for each. That serves to refuse early, and enforces nothing.

const exampleName = "any-name"

func fileExamples(patterns []glob.Pattern, ops opSet) (examples []Request) {
	for _, pattern := range patterns {
		for _, op := range fileOps {
			if ops&opsOf(op) != 0 && op != OpRename && op != OpLink && op != OpList {
				examples = append(examples, Request{Kind: KindFile, Op: op, Path: pattern.Sample(exampleName, 1)})
			}
		}
	}
	return examples
}

func hostExamples(patterns []host.Pattern) (examples []Request) {
	for _, pattern := range patterns {
		to := pattern.Sample(exampleName)
		examples = append(examples, Request{Kind: KindNetwork, Op: OpConnect, Host: to.Name, Port: to.Port, Role: to.Role})
	}
	return examples
}

func commandExample(argv ...string) Request {
	program := argv[0]
	if !posix.IsAbs(program) {
		program = "/usr/bin/" + program
	}
	return Request{Kind: KindCommand, Op: OpExec, Command: Command{Program: program, Called: program, Argv: argv, Dir: "/"}}
}

func describe(r Request) string { return string(r.Op) + " " + r.Target() }

// namedExamples stand for a file's rules about commands, sockets, tools and the clipboard.
func (l *layer) namedExamples() (examples []Request) {
	fill := strings.NewReplacer("**", exampleName, "*", exampleName).Replace
	for _, spec := range l.Commands {
		for _, line := range spec.Match {
			if argv := strings.Fields(fill(line)); len(argv) > 0 {
				examples = append(examples, commandExample(argv...))
			}
		}
	}
	for _, spec := range l.Sockets {
		for _, path := range spec.Paths {
			examples = append(examples, Request{Kind: KindSocket, Op: OpConnect, Path: fill(path)})
		}
	}
	for _, spec := range l.MCP {
		for _, server := range spec.Server {
			tools := spec.Tools
			if tools == nil {
				tools = []string{"*"}
			}
			for _, tool := range tools {
				examples = append(examples, Request{Kind: KindMCP, Op: OpCall, Name: fill(server + "/" + tool)})
			}
		}
	}
	if l.Clipboard != "" {
		examples = append(examples, Request{Kind: KindClipboard, Op: OpWrite, Name: "clipboard"})
	}
	return examples
}
