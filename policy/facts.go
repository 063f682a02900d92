package policy

// Facts answers what a verdict needs to know of the world. Judge calls it only
// when a rule depends on the answer. Paths are absolute.
type Facts interface {
	// Committed reports whether the file has the content of its version in HEAD.
	Committed(path string) bool
	// Loss weighs the deletion of the paths and all beneath them.
	Loss(paths []string) Loss
}

// Loss is what a deletion would take.
type Loss struct {
	// Files counts the user's work: what is not temporary, ignored by git or
	// made by this run. Uncommitted counts those of them that git cannot restore.
	Files       int
	Uncommitted int
	// Untracked counts those of the uncommitted that git knows nothing of.
	Untracked int
	// Disposable counts the rest.
	Disposable int
	// Local counts those of the disposable that git ignores and no build makes, such as .env.
	Local int
	// Partial means that counting stopped at its limit.
	Partial bool
}
