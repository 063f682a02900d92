// Package command judges a command by what it means: which program really
// runs, what its arguments say when read as that program reads them, and what
// would be lost. Start with Compile, then Set.Judge for a real exec or
// Set.JudgeText for shell text. The tools' grammars and the built-in rules are
// data, in assets/commands.
package command

// Exec is one program about to start.
type Exec struct {
	// Program is the absolute path of what will run, with symlinks resolved.
	// Called is the path as the caller gave it.
	Program, Called string
	Argv            []string
	Dir             string
	// Ancestors returns the argv of each process above, nearest first. It may be nil.
	Ancestors func() [][]string
}

// Decision is what a rule says of a command.
type Decision string

// The decisions, mildest first.
const (
	Allow Decision = "allow"
	Audit Decision = "audit"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)

func (d Decision) permits() bool { return d == Allow || d == Audit }

// Mode says how the built-in rules decide.
type Mode string

// The modes.
const (
	// Off lets dangerous commands fall to the other rules. Their category is still reported.
	Off Mode = "off"
	// Manual asks about every dangerous command, whatever it would lose.
	Manual Mode = "manual"
	// Smart asks only where something would be lost.
	Smart Mode = "smart"
)

// Config is what a Set knows beside its rules.
type Config struct {
	// Mode is Smart when empty.
	Mode Mode
	// Strict denies shell code that cannot be read before it runs.
	Strict          bool
	Workspace, Home string
	// Path is the value of PATH, by which a bare name in a wrapper or in text is found.
	Path string
}

// World weighs deletions. Without one, every deletion counts as a loss.
type World interface {
	// Loss weighs the absolute paths and all beneath them.
	Loss(paths []string) Loss
}

// Loss is what a deletion would take.
type Loss struct {
	// Files counts the user's work, Uncommitted the part of it that git cannot
	// restore, and Untracked the part of that which git knows nothing of.
	Files, Uncommitted, Untracked int
	// Disposable counts what is temporary, build output or made by this run.
	Disposable int
	// Local counts those of the disposable that git ignores and no build makes, such as .env.
	Local int
	// Partial means that counting stopped at its limit.
	Partial bool
}

// Finding is a decision with its grounds. Its fields mean what those of policy.Verdict do.
type Finding struct {
	Decision                Decision
	Rule, Source, Category  string
	Reason, Instead, Detail string
	Factor                  string
	Defer, Quiet, Weighed   bool
	Act                     string
}

// weight orders findings: by decision, then by factor, then by how much they tell.
func (f Finding) weight() int {
	weight := 0
	switch f.Decision {
	case Allow:
		weight = 100
	case Audit:
		weight = 200
	case Ask:
		weight = 300
	case Deny:
		weight = 400
	}
	switch f.Factor {
	case "", "math":
		weight += 10
	case "totp":
		weight += 20
	case "webauthn":
		weight += 30
	}
	if f.Category != "" {
		weight++
	}
	return weight
}

// The limits of one judgement.
const (
	// maxDepth bounds wrappers, nested shells and function calls together.
	maxDepth = 32
	// maxText is the longest shell text that is parsed, and the longest value
	// that is followed. The kernel takes no argument over 128 KiB.
	maxText = 256 << 10
	// maxWork bounds the statements and words that are followed in shell text.
	maxWork = 200_000
	// maxEntries bounds the directory entries read for globs and for find.
	maxEntries = 500_000
	// maxPaths is the most paths that one deletion is weighed by.
	maxPaths = 50_000
)
