package command

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"

	"belay/assets/commands"
)

// tool is one document of assets/commands, whose README describes each key.
type tool struct {
	Programs     []string          `yaml:"programs"`
	Options      string            `yaml:"options"`
	Commands     map[string]string `yaml:"commands"`
	Abbreviates  bool              `yaml:"abbreviates"`
	SingleDash   bool              `yaml:"single_dash"`
	GlobalsFirst bool              `yaml:"globals_first"`
	Expression   bool              `yaml:"expression"`
	Searches     bool              `yaml:"searches"`
	Files        bool              `yaml:"files"`
	Shell        bool              `yaml:"shell"`
	Writes       string            `yaml:"writes"`
	Runs         []*launch         `yaml:"runs"`
	Harmless     string            `yaml:"harmless"`
	Inside       string            `yaml:"inside"`
	Category     string            `yaml:"category"`
	Rules        []*builtin        `yaml:"rules"`

	options          options
	subcommands      map[string]*subcommand
	harmless, inside []*pattern
}

type subcommand struct {
	name    string
	options options
}

// launch is one way in which a tool starts another command.
type launch struct {
	After       string     `yaml:"after"`
	Skip        int        `yaml:"skip"`
	As          launchKind `yaml:"as"`
	Assignments bool       `yaml:"assignments"`
	Chdir       string     `yaml:"chdir"`
	Text        string     `yaml:"text"`
	Split       string     `yaml:"split"`
	Code        string     `yaml:"code"`
	Unless      string     `yaml:"unless"`
	Remote      bool       `yaml:"remote"`
	Throwaway   bool       `yaml:"throwaway"`
	InProcess   bool       `yaml:"in_process"`

	after []string
}

// launchKind says what a tool makes of the words that it is to run.
type launchKind string

const (
	asArgv    launchKind = ""
	asText    launchKind = "text"
	asPackage launchKind = "package"
	asScript  launchKind = "script"
	asBatch   launchKind = "batch"
	asNothing launchKind = "nothing"
)

func (t *tool) launchFor(operands []operand) *launch {
	for _, l := range t.Runs {
		if len(operands) == len(l.after) && slices.EqualFunc(l.after, operands, func(word string, o operand) bool { return word == o.text }) {
			return l
		}
	}
	return nil
}

// builtin is a built-in rule.
type builtin struct {
	Name      string   `yaml:"name"`
	Category  string   `yaml:"category"`
	Decision  Decision `yaml:"decision"`
	Match     string   `yaml:"match"`
	Except    string   `yaml:"except"`
	Regex     string   `yaml:"regex"`
	Statement string   `yaml:"statement"`
	Check     string   `yaml:"check"`
	Immediate bool     `yaml:"immediate"`
	Reason    string   `yaml:"reason"`
	Instead   string   `yaml:"instead"`
	Catches   string   `yaml:"catches"`
	Spares    string   `yaml:"spares"`

	source           string
	match, except    []*pattern
	regex, statement func() *regexp.Regexp
}

func (b *builtin) isNamed(name string) bool {
	return name == allBuiltin || name == b.Name || name == b.Category
}

// document is a tool that is parsed at first need.
type document struct {
	commands.Document
	once sync.Once
	tool *tool
}

// catalogue finds each program's document without parsing any.
var catalogue = sync.OnceValue(indexDocuments)

func indexDocuments() map[string]*document {
	byProgram := make(map[string]*document, 512)
	for _, each := range commands.Documents() {
		d := &document{Document: each}
		for program := range strings.SplitSeq(each.Programs, ", ") {
			byProgram[program] = d
		}
	}
	return byProgram
}

// plainTool reads the arguments of a program that has no grammar.
var plainTool = &tool{}

func toolNamed(name string) *tool {
	d := catalogue()[name]
	if d == nil {
		return nil
	}
	d.once.Do(func() {
		var err error
		if d.tool, err = parseTool(d.Document); err != nil {
			// The data is compiled in, and a test loads all of it.
			panic(fmt.Sprintf("assets/commands/%s, %s: %v", d.File, d.Programs, err))
		}
	})
	return d.tool
}

// shellRule returns one of the rules that the code raises by name.
func shellRule(name string) *builtin {
	rules := toolNamed("(shell)").Rules
	return rules[slices.IndexFunc(rules, func(b *builtin) bool { return b.Name == name })]
}

func parseTool(d commands.Document) (*tool, error) {
	t := &tool{subcommands: map[string]*subcommand{}}
	if err := yaml.UnmarshalWithOptions([]byte(d.Text), t, yaml.Strict()); err != nil {
		return nil, err
	}
	t.options = parseOptions(t.Options)
	for names, text := range t.Commands {
		spellings := strings.Split(names, "|")
		sub := &subcommand{name: spellings[0], options: parseOptions(text)}
		for _, spelling := range spellings {
			t.subcommands[spelling] = sub
		}
	}
	for _, l := range t.Runs {
		l.after = strings.Fields(l.After)
	}
	var err error
	patterns := func(text, prefix string) []*pattern {
		texts := lines(text)
		for i := range texts {
			texts[i] = prefix + texts[i]
		}
		parsed, parseErr := parsePatterns(texts)
		err = cmp.Or(err, parseErr)
		return parsed
	}
	t.harmless, t.inside = patterns("--help\n"+t.Harmless, "* "), patterns(t.Inside, "")
	for _, b := range t.Rules {
		before, _, _ := strings.Cut(d.Text, "- name: "+b.Name+"\n")
		b.source = fmt.Sprintf("built-in %s:%d", d.File, d.Line+strings.Count(before, "\n"))
		b.Category, b.Decision = cmp.Or(b.Category, t.Category), cmp.Or(b.Decision, Ask)
		b.match, b.except = patterns(b.Match, "* "), patterns(b.Except, "* ")
		b.statement = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(b.Statement) })
		b.regex = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(b.Regex) })
	}
	return t, err
}

// Categories lists the kinds of dangerous command.
func Categories() []string {
	return append(localCategories(), "destructive-sql", "destructive-git", "fork-bomb",
		"cloud", "kubernetes", "infrastructure", "containers", "database", "hosting", "code-hosting", "publishing", "unchecked")
}

// localCategories are those whose harm stays on the machine where the command runs.
func localCategories() []string {
	return []string{
		"file-deletion", "destructive-find", "privilege-escalation", "disk-operations", "system-file-overwrite",
		"service-management", "process-kill", "remote-code-execution",
	}
}

func isBuiltinName(name string) bool {
	return slices.Contains(Categories(), name) || slices.ContainsFunc(commands.Documents(), func(d commands.Document) bool {
		return strings.Contains(d.Text, "- name: "+name+"\n")
	})
}
