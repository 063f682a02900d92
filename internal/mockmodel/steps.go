package mockmodel

import (
	"slices"
	"strings"
)

// Step is something that the model has the agent do.
type Step struct {
	command           string
	path, old, new    string
	tool, name, value string
}

// Run is a shell command.
func Run(command string) Step { return Step{command: command} }

// Edit replaces a whole line of a file, which is named by its absolute path.
func Edit(path, oldLine, newLine string) Step { return Step{path: path, old: oldLine, new: newLine} }

// Call uses a tool by the name that the agent offers it under, with one argument.
func Call(tool, name, value string) Step { return Step{tool: tool, name: name, value: value} }

// call is a use of a tool, with JSON arguments or, in Codex's case, free text.
type call struct {
	tool string
	args object
	text string
}

// callsFor turns steps into calls for the agent that offers these tools.
func callsFor(tools []string, steps []Step) (calls []call) {
	for _, s := range steps {
		switch {
		case s.tool != "" && len(tools) > 0:
			calls = append(calls, call{tool: s.tool, args: object{s.name: s.value}})
		case slices.Contains(tools, "Bash"):
			calls = append(calls, s.claude()...)
		case slices.Contains(tools, "run_shell_command"):
			calls = append(calls, s.gemini())
		case slices.Contains(tools, "bash"):
			calls = append(calls, s.opencode())
		case slices.Contains(tools, "exec_command"):
			calls = append(calls, call{tool: "exec_command", args: s.codex()})
		case slices.Contains(tools, "exec"): // Codex's code mode takes JavaScript
			calls = append(calls, call{tool: "exec", text: "text(await tools.exec_command(" + encode(s.codex()) + "))"})
		}
	}
	return calls
}

func (s Step) claude() []call {
	if s.path == "" {
		return []call{{tool: "Bash", args: object{"command": s.command, "description": "Run the step"}}}
	}
	return []call{ // it refuses to edit what it has not read
		{tool: "Read", args: object{"file_path": s.path}},
		{tool: "Edit", args: object{"file_path": s.path, "old_string": s.old, "new_string": s.new}},
	}
}

func (s Step) gemini() call {
	if s.path == "" {
		return call{tool: "run_shell_command", args: object{"command": s.command, "description": "Run the step"}}
	}
	return call{tool: "replace", args: object{"file_path": s.path, "instruction": "Change the line", "old_string": s.old, "new_string": s.new}}
}

func (s Step) opencode() call {
	if s.path == "" {
		return call{tool: "bash", args: object{"command": s.command, "description": "Run the step"}}
	}
	return call{tool: "edit", args: object{"filePath": s.path, "oldString": s.old, "newString": s.new}}
}

// codex gives the arguments of exec_command. Codex carries out an apply_patch command itself.
func (s Step) codex() object {
	if s.path == "" {
		return object{"cmd": s.command}
	}
	return object{"cmd": strings.Join([]string{
		"apply_patch <<'PATCH'", "*** Begin Patch", "*** Update File: " + s.path, "@@", "-" + s.old, "+" + s.new, "*** End Patch", "PATCH",
	}, "\n")}
}
