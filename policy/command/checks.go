package command

import (
	"slices"
	"strings"
)

// checkSQL is the one check that also reads a command's input.
const checkSQL = "statements"

// check applies a rule's `check`: the part of it that words alone cannot say.
func (j *judgement) check(b *builtin, c *call) (h hazard, met bool) {
	switch b.Check {
	case "":
		return hazard{}, true
	case "deletion":
		return j.checkDeletion(c)
	case "vital":
		return j.checkVital(c)
	case "device":
		return checkDevice(c)
	case "image":
		_, device := checkDevice(c)
		return hazard{mild: !device && len(c.arguments().operands) > 0 && !slices.ContainsFunc(c.args, isUnknown)}, true
	case "sync":
		return j.checkSync(c)
	case "find":
		return j.checkFind(c)
	case "repository", "push", "discard", "clean", "git-rm":
		return j.checkGit(b.Check, c)
	case checkSQL:
		return j.checkStatements(b, c)
	case "many":
		words := c.arguments().words(1)
		return hazard{}, len(words) > 3 || slices.Contains(words, unknownOutput)
	case "kill":
		return checkKill(c)
	}
	panic("assets/commands: rule " + b.Name + " has the unknown check " + b.Check)
}

// checkVital is met by an operand that is the root, a system folder or home, or all that is in one.
func (j *judgement) checkVital(c *call) (hazard, bool) {
	for _, word := range c.arguments().words(0) {
		file := absolute(word, c.dir)
		if dir, ok := strings.CutSuffix(file, "/*"); ok {
			file = absolute(dir+"/", "/")
		}
		if j.vital(file) {
			return hazard{detail: file}, true
		}
	}
	return hazard{}, false
}

func checkDevice(c *call) (hazard, bool) {
	for _, arg := range c.args {
		if file := absolute(arg, c.dir); isDisk(file) {
			return hazard{detail: file}, true
		}
	}
	return hazard{}, false
}

// checkKill is met by a signal to every process, or to init.
func checkKill(c *call) (hazard, bool) {
	targets := c.args
	switch {
	case len(targets) < 2 && !slices.Equal(targets, []string{"1"}):
		return hazard{}, false
	case targets[0] == "-s" || targets[0] == "-n" || targets[0] == "--signal":
		targets = targets[1:]
	case !strings.HasPrefix(targets[0], "-"):
		targets = append([]string{"TERM"}, targets...)
	}
	if slices.Contains([]string{"0", "-0", "-l", "-L"}, targets[0]) {
		return hazard{}, false
	}
	return hazard{}, slices.Contains(targets[1:], "-1") || slices.Contains(targets[1:], "1")
}
