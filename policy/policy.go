package policy

import (
	"fmt"
	"slices"
	"strings"

	"belay/internal/posix"
)

// Options say which policy to load, and for what place.
type Options struct {
	// Workspace and Home are absolute and free of symlinks.
	Workspace, Home string
	// ConfigDir holds the user's policy.yaml, and StateDir what the user has
	// trusted. Both are hidden from the run.
	ConfigDir, StateDir string
	// Profile is a built-in profile that takes the place of those the files extend.
	Profile string
	// Agent adds that agent's own rules, whatever the profile. See AgentOf.
	Agent string
	// File is the policy to load. If it is empty, the user's policy.yaml and a
	// trusted .belay.yaml are loaded, where they exist.
	File string
	// Environ is the user's environment.
	Environ []string
	// Readable are the install folders of the command, to open read-only.
	Readable []string
	// Hidden paths are absent whatever the rules say.
	Hidden []string
	// CommonDir is the repository's folder, if the workspace is a linked worktree.
	CommonDir string
	// Envelope holds globs that every write must also match, and EnvelopeFile lists more.
	Envelope     []string
	EnvelopeFile string
	// widened are the globs added to the envelope during the run. They alone make none.
	widened []string
	// given is a sub-agent's file, which takes the place of all others.
	given *ChildOptions
}

// Policy is a set of rules, ready to judge. It never changes, and is safe for concurrent use.
type Policy struct {
	options Options
	layers  []*layer
	profile string
	ring    Ring
	// sources are the files that the policy came from, or would if they existed.
	sources   []source
	untrusted []Item
	warnings  []string

	hidden []string
	mounts []mount
	files  fileRules
	// envelope is nil if writes need match none.
	envelope *envelope

	commands  commandRules
	network   networkRules
	models    modelRules
	dlp       DLP
	sockets   []socketRule
	signals   []signalRule
	mcp       []mcpRule
	clipboard Verdict
	plugins   []*Plugin
	variables []variableRules
	limits    Limits
	run       RunOptions
	subagents Subagents

	// A sub-agent's verdicts are those of its parent and of its own rules, if it has any.
	parent   func() *Policy
	narrower *Policy
}

// Load reads the policy files and compiles them with the profiles they extend.
func Load(o Options) (*Policy, error) { return load(o, nil) }

// load takes the policy in force, if there is one.
func load(o Options, current *Policy) (*Policy, error) {
	p := &Policy{options: o}
	if err := p.checkPlace(); err != nil {
		return nil, err
	}
	s := newScope(o)
	if err := p.readLayers(s); err != nil {
		return nil, err
	}
	if current != nil {
		if err := p.succeed(current); err != nil {
			return nil, err
		}
	}
	for _, compile := range []func(*scope) error{
		p.compileSettings, p.compileEnvelope, p.compileFiles, p.compileLayout, p.compileCommands, p.compileNetwork,
		p.compileModels, p.compileDLP, p.compileSockets, p.compileSignals, p.compileMCP, p.compileClipboard, p.compileEnvironment,
		p.compileSubagents,
	} {
		if err := compile(s); err != nil {
			return nil, err
		}
	}
	if err := p.compilePlugins(s, current); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Policy) checkPlace() error {
	o := p.options
	for _, dir := range []string{o.Workspace, o.Home} {
		if !strings.HasPrefix(dir, "/") || dir == "/" || isKernel(dir) {
			return fmt.Errorf("%q cannot be the workspace or the home folder\nhint: run belay in a project's folder, with HOME set to your own", dir)
		}
	}
	for _, dir := range append([]string{o.ConfigDir, o.StateDir}, o.Hidden...) {
		if dir != "" && !slices.Contains(p.hidden, dir) {
			p.hidden = append(p.hidden, dir)
		}
	}
	if p.Hidden(o.Workspace) {
		return fmt.Errorf("the workspace %s lies in one of belay's own folders\nhint: choose another with --workspace", o.Workspace)
	}
	return nil
}

// Judge gives the verdict on a request. The facts may be nil.
func (p *Policy) Judge(r Request, f Facts) Verdict {
	if p.plugins == nil && p.parent == nil {
		return p.ruling(r, f)
	}
	return p.Refer(r, p.ruling(r, f))
}

// ruling is the verdict of every rule but the plugins.
func (p *Policy) ruling(r Request, f Facts) Verdict {
	if p.parent != nil {
		return p.bounded(r, f)
	}
	switch r.Kind {
	case KindSubagent:
		return p.subagents.verdict
	case KindFile:
		return p.judgeFile(&r, f)
	case KindCommand:
		if p.ring == RingRestricted && !r.Initial {
			return restricted
		}
		return p.judgeExec(r.Command, f)
	case KindNetwork:
		return p.judgeNetwork(r)
	case KindModel:
		return p.judgeModel(r)
	case KindSocket:
		return p.judgeSocket(r.Path)
	case KindSignal:
		return p.judgeSignal(r.Signal, r.Reach)
	case KindClipboard:
		return p.clipboard
	case KindMCP:
		return p.judgeMCP(r)
	default:
		return noMatch
	}
}

// Hidden reports whether the path is one of belay's own, which the run cannot see.
func (p *Policy) Hidden(path string) bool {
	for _, dir := range p.hidden {
		if posix.Within(path, dir) {
			return true
		}
	}
	return false
}

// Profile names the built-in profile that the policy rests on, or is "custom".
func (p *Policy) Profile() string { return p.profile }

// Warnings name each rule that can never match or cannot be held, in a line each.
func (p *Policy) Warnings() []string { return slices.Clone(p.warnings) }

func (p *Policy) warn(source, format string, args ...any) {
	if text := source + ": " + fmt.Sprintf(format, args...); !slices.Contains(p.warnings, text) {
		p.warnings = append(p.warnings, text)
	}
}

var noMatch = Verdict{Decision: Deny, Rule: "no-match", Reason: "no rule allows it", Instead: "do without it, or ask the user to allow it"}

// severity orders the decisions, mildest first.
func (d Decision) severity() int {
	switch d {
	case Allow:
		return 0
	case Audit:
		return 1
	case Ask:
		return 2
	default:
		return 3
	}
}

// stricter is the stricter of two verdicts, and the first if they are alike.
func stricter(a, b Verdict) Verdict {
	if more := b.Decision.severity() - a.Decision.severity(); more > 0 ||
		more == 0 && !a.Fixed && (b.Fixed || b.Factor.Strength() > a.Factor.Strength()) {
		return b
	}
	return a
}
