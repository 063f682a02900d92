package command

import (
	"path"
	"slices"
	"strings"
)

// launch judges the command that a wrapper, an interpreter or a shell starts.
func (j *judgement) launch(c *call) stream {
	args := c.arguments()
	l, sc, rest := args.runs, c.scope, args.rest
	if slices.ContainsFunc(strings.Fields(l.Unless), args.has) || args.has("--help") || args.has("--version") {
		return j.output(c)
	}
	sc.depth++
	if dir, ok := args.value(l.Chdir); ok {
		sc.dir = absolute(dir, sc.dir)
	}
	switch {
	case l.Remote:
		sc.remote, sc.throwaway, sc.ahead, sc.dir = true, l.Throwaway, false, unknownValue
	case !l.InProcess && !sc.remote:
		sc.ahead = j.live
	}
	if c.tool.Shell {
		return j.startShell(c, sc)
	}
	if text, ok := args.value(l.Text); ok {
		return j.shellText(text, nil, sc)
	}
	if text, ok := args.value(l.Split); ok {
		words, _ := splitWords(text)
		return j.start(slices.Concat([]string{c.name()}, words, rest), sc)
	}
	switch l.As {
	case asText:
		if len(rest) == 0 {
			return j.shellInput(sc)
		}
		return j.shellText(strings.Join(rest, " "), nil, sc)
	case asScript:
		return j.interpret(c, sc)
	case asBatch:
		rest, sc.input = batch(args, sc.input), stream{}
	case asPackage:
		if len(rest) > 0 {
			sc.hinted = true
			rest = append([]string{packageCommand(rest[0])}, rest[1:]...)
		}
	case asArgv, asNothing:
	}
	if len(rest) == 0 && (args.has("--shell") || args.has("--login")) {
		return j.shellInput(sc)
	}
	if multiCall(c.name()) && len(rest) > 0 {
		return j.call(j.identify("/"+c.name(), "", rest, sc))
	}
	return j.start(rest, sc)
}

// start judges an argv whose program has yet to be found.
func (j *judgement) start(argv []string, sc scope) stream {
	if len(argv) == 0 {
		return stream{}
	}
	if isUnknown(path.Base(argv[0])) {
		j.opaque(argv[0], sc)
	} else if len(j.files) > 0 && strings.Contains(argv[0], "/") {
		j.foreignLines(j.files[absolute(argv[0], sc.dir)].text, sc)
	}
	return j.call(j.locate(argv, sc))
}

// packageCommand is the command that `npx @scope/name-cli@2` runs, as far as its name tells.
func packageCommand(spec string) string {
	if strings.HasPrefix(spec, ".") || strings.HasPrefix(spec, "/") {
		return spec
	}
	name, _, _ := strings.Cut(path.Base(spec), "@")
	name, _, _ = strings.Cut(name, "==")
	if owner := strings.TrimPrefix(path.Dir(spec), "@"); name == "cli" {
		return owner
	}
	for _, short := range []string{strings.TrimSuffix(name, "-cli"), strings.TrimSuffix(name, "-tools"), strings.TrimPrefix(name, "aws-")} {
		if short != name && catalogue()[short] != nil {
			return short
		}
	}
	return name
}

// batch is the command that xargs makes of its input.
func batch(args *arguments, input stream) []string {
	items := []string{unknownOutput}
	if input.text != "" && !args.has("-a") {
		items = strings.Fields(input.text)
	}
	if len(args.rest) == 0 {
		return nil
	}
	slot, replaces := args.value("-I")
	if implied, ok := args.value("-i"); ok {
		slot, replaces = implied, true
	}
	if !replaces {
		return slices.Concat(args.rest, items)
	}
	if slot == "" {
		slot = "{}"
	}
	return fill(args.rest, slot, items)
}

// fill puts the items where a word is the slot, and an unknown where a word only holds it.
func fill(template []string, slot string, items []string) []string {
	var argv []string
	for _, word := range template {
		switch {
		case word == slot:
			argv, items = append(argv, items...), items[:min(1, len(items))]
		case len(items) == 1 && len(word)*len(items[0]) < maxText:
			argv = append(argv, strings.ReplaceAll(word, slot, items[0]))
		default:
			argv = append(argv, strings.ReplaceAll(word, slot, unknownValue))
		}
	}
	return argv
}

// interpret judges what a language's interpreter is given to run.
func (j *judgement) interpret(c *call, sc scope) stream {
	args := c.arguments()
	for name := range strings.FieldsSeq(args.runs.Code) {
		if code, ok := args.value(name); ok {
			// Code that runs its input is as good as none.
			if strings.Contains(code, "exec(") && strings.Contains(code, "stdin.read") {
				code += "\n" + sc.input.text
			}
			j.foreignLines(code, sc)
			return j.output(c)
		}
	}
	if module, _ := args.value("-m"); module != "" && c.name() == "python" {
		return j.script(append([]string{module}, args.rest...), sc)
	}
	if len(args.rest) == 0 || isStdin(args.rest[0]) {
		j.foreignLines(sc.input.text, sc)
		return stream{text: unknownOutput}
	}
	j.foreignLines(j.files[absolute(args.rest[0], sc.dir)].text, sc)
	return j.script(args.rest, sc)
}

// script judges `python3 /usr/bin/aws s3 rm` and `python -m twine upload` by the script's name.
func (j *judgement) script(argv []string, sc scope) stream {
	sc.hinted = true
	c := &call{scope: sc, args: argv[1:]}
	c.addName(path.Base(argv[0]))
	c.findTool()
	c.paths = []string{absolute(argv[0], sc.dir)}
	return j.call(c)
}

func isStdin(file string) bool {
	return file == "-" || file == "/dev/stdin" || file == "/dev/fd/0" || file == "/proc/self/fd/0"
}

// foreign reports code that comes from a server or a decoder, and returns whether it does.
func (j *judgement) foreign(code string, sc scope) bool {
	switch {
	case strings.Contains(code, downloaded):
		j.raise("run-download", sc, "")
	case strings.Contains(code, decoded):
		j.raise("run-decoded", sc, "")
	default:
		return false
	}
	return true
}

// foreignLines is foreign for a language that is not parsed here. What
// stands in the middle of a line is taken for data.
func (j *judgement) foreignLines(code string, sc scope) {
	for line := range strings.Lines(code) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, markPrefix) && j.foreign(line, sc) {
			return
		}
	}
}

// opaque reports a command whose very name is not known before it runs.
func (j *judgement) opaque(word string, sc scope) {
	if j.foreign(word, sc) || !j.set.config.Strict {
		return
	}
	// At a real exec a variable is harmless: the program that it names is judged when it starts.
	if !j.live || sc.inText && strings.Contains(word, unknownOutput) {
		j.raise("unchecked-substitution", sc, "")
	}
}

// startShell judges what a shell is given to run: text, a script or its input.
func (j *judgement) startShell(c *call, sc scope) stream {
	args := c.arguments()
	if args.has("-n") {
		return stream{}
	}
	// Started as `busybox sh`, a shell may run the applets with no exec.
	sc.applets = c.depth > 0 && slices.ContainsFunc(c.names, multiCall)
	switch {
	case args.has("-c") && len(args.rest) > 0:
		return j.shellText(args.rest[0], args.rest[min(2, len(args.rest)):], sc)
	case args.has("-s") || len(args.rest) == 0 || isStdin(args.rest[0]):
		return j.shellInput(sc)
	}
	if known, ok := j.files[absolute(args.rest[0], sc.dir)]; ok {
		return j.shellText(known.text, args.rest[1:], sc)
	}
	return j.script(args.rest, sc)
}

// shellInput judges a shell that reads its commands from its input.
func (j *judgement) shellInput(sc scope) stream {
	text := sc.input.text
	if sc.input.file != "" {
		text = j.files[sc.input.file].text
	}
	sc.input = stream{}
	if sc.remote {
		// No exec on this machine will show these commands.
		sc.inText = false
	}
	return j.shellText(text, nil, sc)
}

func (j *judgement) shellText(text string, params []string, sc scope) stream {
	if j.live && !sc.remote && (!sc.applets || sc.inText) {
		sc.inText, sc.defers = true, true
	}
	if sc.applets {
		sc.ahead = false
	}
	sc.hinted, sc.applets = false, false
	return j.newShell(params, sc).script(text)
}
