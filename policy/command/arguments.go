package command

import (
	"slices"
	"strings"
)

// option is one entry of a grammar, written `-f|--force`, `-C=` if it takes a
// value, or `--color[=]` if it takes one only when attached.
type option struct {
	name               string // its first spelling
	required, optional bool
}

// options holds the options of a tool or of one subcommand, by each spelling.
type options struct {
	bySpelling map[string]*option
	long       []string
}

func parseOptions(text string) options {
	o := options{bySpelling: map[string]*option{}}
	for entry := range strings.FieldsSeq(text) {
		each := &option{}
		entry, each.optional = strings.CutSuffix(entry, "[=]")
		entry, each.required = strings.CutSuffix(entry, "=")
		spellings := strings.Split(entry, "|")
		each.name = spellings[0]
		for _, spelling := range spellings {
			o.bySpelling[spelling] = each
			if strings.HasPrefix(spelling, "--") {
				o.long = append(o.long, spelling)
			}
		}
	}
	return o
}

// flag is an option as it was given.
type flag struct {
	name, value string
	// guessed means that the grammar does not list the option, and value is just the next word.
	guessed bool
}

func (f flag) is(want flag, abbreviated bool) bool {
	if f.name != want.name && (!abbreviated || len(f.name) < 4 || f.name[1] != '-' || !strings.HasPrefix(want.name, f.name)) {
		return false
	}
	if want.value == "" {
		return f.guessed || !strings.EqualFold(f.value, "false")
	}
	return wildcard(want.value, f.value)
}

type operand struct {
	text string
	// after names the unlisted flag just before, whose value this may be.
	after string
	// literal marks an operand that follows `--`.
	literal bool
}

// arguments is an argv as its tool reads it.
type arguments struct {
	flags    []flag
	operands []operand
	// globals counts the flags before the subcommand.
	globals int
	// runs is the way in which the tool starts another command, if it does, and rest is that command.
	runs *launch
	rest []string
}

func (a *arguments) has(name string) bool {
	return slices.ContainsFunc(a.flags, func(f flag) bool { return f.is(flag{name: name}, false) })
}

func (a *arguments) values(name string) []string {
	var values []string
	for _, f := range a.flags {
		if f.name == name {
			values = append(values, f.value)
		}
	}
	return values
}

// value is the last value given to the option.
func (a *arguments) value(name string) (string, bool) {
	for _, f := range slices.Backward(a.flags) {
		if f.name == name {
			return f.value, true
		}
	}
	return "", false
}

// words returns the operands from the nth on.
func (a *arguments) words(from int) []string {
	words := make([]string, 0, len(a.operands))
	for _, o := range a.operands[min(from, len(a.operands)):] {
		words = append(words, o.text)
	}
	return words
}

// argReader holds the state of one parse.
type argReader struct {
	arguments
	tool *tool
	sub  *subcommand
	args []string
	// open names the unlisted flag just read.
	open      string
	isPattern bool
}

// parse reads args as the tool does. The words of a command that it starts are all operands.
func (t *tool) parse(args []string, isPattern bool) *arguments {
	r := &argReader{tool: t, args: args, isPattern: isPattern}
	literal := false
	for len(r.args) > 0 {
		arg, after := r.args[0], r.open
		r.open = ""
		isOperand := literal || len(arg) < 2 || arg[0] != '-' && (arg[0] != '+' || !t.Shell) || t.Expression && arg[1] != '-' && r.find(arg) == nil
		if isOperand && r.startsCommand(arg) {
			r.rest = r.args
			break
		}
		r.args = r.args[1:]
		switch {
		case isOperand:
			r.operand(operand{text: arg, after: after, literal: literal})
		case arg == "--":
			literal = true
		case arg[1] == '-' || t.SingleDash || r.find(arg) != nil:
			r.whole(arg)
		default:
			r.bundle(arg)
		}
	}
	if r.runs == nil {
		r.runs = t.launchFor(r.operands)
	}
	r.operands = slices.Grow(r.operands, len(r.rest))
	for _, word := range r.rest {
		r.operands = append(r.operands, operand{text: word, literal: true})
	}
	return &r.arguments
}

// startsCommand reports whether arg is the first word of a command that the tool starts.
func (r *argReader) startsCommand(arg string) bool {
	if r.runs == nil {
		r.runs = r.tool.launchFor(r.operands)
	}
	l := r.runs
	if l == nil || l.As == asNothing || l.Assignments && (arg == "-" || strings.Contains(arg, "=")) {
		return false
	}
	return len(r.operands) >= len(l.after)+l.Skip
}

func (r *argReader) operand(o operand) {
	// A toolchain, as in `cargo +nightly publish`, is no subcommand.
	if !r.tool.Files && len(r.tool.Rules) > 0 && strings.HasPrefix(o.text, "+") && len(r.operands) == 0 {
		return
	}
	if r.sub == nil && !slices.ContainsFunc(r.operands[:min(len(r.operands), 8)], func(o operand) bool { return o.after == "" }) {
		r.globals = len(r.flags)
		if r.sub = r.tool.subcommands[o.text]; r.sub != nil {
			// What came before a known subcommand can only have been values.
			r.operands, o = r.operands[:0], operand{text: r.sub.name}
		}
	}
	r.operands = append(r.operands, o)
}

// scopes returns the options in force, nearest first.
func (r *argReader) scopes() [2]*options {
	scopes := [2]*options{nil, &r.tool.options}
	if r.sub != nil {
		scopes[0] = &r.sub.options
	}
	if r.tool.GlobalsFirst && len(r.operands) > 0 {
		scopes[1] = nil
	}
	return scopes
}

func (r *argReader) find(spelling string) *option {
	for _, scope := range r.scopes() {
		if scope != nil && scope.bySpelling[spelling] != nil {
			return scope.bySpelling[spelling]
		}
	}
	return nil
}

func (r *argReader) findLong(spelling string) *option {
	if o := r.find(spelling); o != nil || !r.tool.Abbreviates || len(spelling) < 3 {
		return o
	}
	for _, scope := range r.scopes() {
		if scope == nil {
			continue
		}
		if at := slices.IndexFunc(scope.long, func(long string) bool { return strings.HasPrefix(long, spelling) }); at >= 0 {
			return scope.bySpelling[scope.long[at]]
		}
	}
	return nil
}

// whole reads a word that is one option.
func (r *argReader) whole(arg string) {
	name, value, attached := strings.Cut(arg, "=")
	if r.tool.SingleDash && strings.HasPrefix(name, "--") {
		name = name[1:]
	}
	o := r.findLong(name)
	if positive, ok := strings.CutPrefix(name, "--no-"); ok && o == nil && !r.isPattern {
		r.cancel("--" + positive)
	}
	switch {
	case o == nil && attached:
		r.flags = append(r.flags, flag{name: name, value: value})
	case o == nil:
		r.unlisted(name)
	case o.required && !attached:
		r.flags = append(r.flags, flag{name: o.name, value: r.next()})
	default:
		r.flags = append(r.flags, flag{name: o.name, value: value})
	}
}

// maxCancelled is how many flags back a --no-X looks for its X.
const maxCancelled = 256

func (r *argReader) cancel(name string) {
	if o := r.find(name); o != nil {
		name = o.name
	}
	for i := max(0, len(r.flags)-maxCancelled); i < len(r.flags); i++ {
		if r.flags[i].name == name {
			r.flags[i] = flag{name: name, value: "false"}
		}
	}
}

// maxBundle is more letters than any tool has options.
const maxBundle = 128

// bundle reads a word of one-letter options.
func (r *argReader) bundle(arg string) {
	for i := 1; i < min(len(arg), maxBundle); i++ {
		name, tail := "-"+arg[i:i+1], arg[i+1:]
		switch o := r.find(name); {
		case o == nil && tail == "":
			r.unlisted(name)
		case o == nil && tail[0] == '=':
			r.flags = append(r.flags, flag{name: name, value: tail[1:]})
			return
		case o == nil:
			r.flags = append(r.flags, flag{name: name})
		case o.required && tail == "":
			r.flags = append(r.flags, flag{name: o.name, value: r.next()})
		case o.required || o.optional || strings.HasPrefix(tail, "="):
			r.flags = append(r.flags, flag{name: o.name, value: strings.TrimPrefix(tail, "=")})
			return
		default:
			r.flags = append(r.flags, flag{name: o.name})
		}
	}
}

func (r *argReader) unlisted(name string) {
	f := flag{name: name}
	if !r.tool.Files && len(r.args) > 0 && !strings.HasPrefix(r.args[0], "-") {
		f.value, f.guessed, r.open = r.args[0], true, name
	}
	r.flags = append(r.flags, f)
}

func (r *argReader) next() string {
	if len(r.args) == 0 {
		return ""
	}
	value := r.args[0]
	r.args = r.args[1:]
	return value
}
