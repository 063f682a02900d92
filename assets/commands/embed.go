// Package commands holds the grammars of command-line tools and the built-in
// rules for them. README.md describes the format.
package commands

import (
	_ "embed"
	"strings"
)

// Each file is a string of its own, so that reading it copies nothing.
var (
	//go:embed shell.yaml
	shell string
	//go:embed wrappers.yaml
	wrappers string
	//go:embed files.yaml
	files string
	//go:embed system.yaml
	system string
	//go:embed git.yaml
	git string
	//go:embed databases.yaml
	databases string
	//go:embed cloud.yaml
	cloud string
	//go:embed containers.yaml
	containers string
	//go:embed hosting.yaml
	hosting string
	//go:embed packages.yaml
	packages string
)

// Document is the YAML for one tool.
type Document struct {
	File string
	// Line is where in the file its text begins.
	Line int
	// Programs is the list on its first line, with ", " between the names.
	Programs string
	Text     string
}

// Documents cuts the files into documents, and parses none.
func Documents() []Document {
	documents := make([]Document, 0, 256)
	for _, file := range []struct{ name, text string }{
		{"shell.yaml", shell}, {"wrappers.yaml", wrappers}, {"files.yaml", files}, {"system.yaml", system}, {"git.yaml", git},
		{"databases.yaml", databases}, {"cloud.yaml", cloud}, {"containers.yaml", containers}, {"hosting.yaml", hosting},
		{"packages.yaml", packages},
	} {
		line := 1
		for text := range strings.SplitSeq(file.text, "---\n") {
			if rest, ok := strings.CutPrefix(text, "programs: ["); ok {
				programs, _, _ := strings.Cut(rest, "]")
				documents = append(documents, Document{File: file.name, Line: line, Programs: programs, Text: text})
			}
			line += strings.Count(text, "\n") + 1
		}
	}
	return documents
}
