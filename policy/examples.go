package policy

import (
	"path/filepath"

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
	if !filepath.IsAbs(program) {
		program = "/usr/bin/" + program
	}
	return Request{Kind: KindCommand, Op: OpExec, Command: Command{Program: program, Called: program, Argv: argv, Dir: "/"}}
}

func describe(r Request) string { return string(r.Op) + " " + r.Target() }
