package checkpoint

// Op is the sort of change that is about to be made.
type Op uint8

// The sorts of change.
const (
	// Write changes a file's content: write, truncate, fallocate, O_TRUNC.
	Write Op = iota + 1
	// Create makes a file, folder, symlink or node at a name that is free.
	Create
	// Remove is unlink or rmdir.
	Remove
	// Rename moves Path to To, over whatever is there, or exchanges the two.
	Rename
	// Link gives Path the second name To.
	Link
	// Attr changes mode, owner or times.
	Attr
)

// Step is the command or edit that a change belongs to. IDs rise within a run:
// the first change with a new one makes a mark, and later changes of an older
// one join the current mark.
type Step struct {
	ID    uint64
	Label string
	// Trigger is set for a command such as rm, which gets a mark of its own.
	Trigger bool
}

// Change is one operation on the workspace. Paths are absolute and clean.
type Change struct {
	Op   Op
	Path string
	// To is the new name of a Rename or a Link.
	To   string
	Step Step
	// Busy says that a descriptor is open on the file: the one written to, or
	// the one that loses its name.
	Busy bool
	// Unkept lets the change go ahead although it meets a file too large to
	// keep. Set it once the user has agreed to a TooLargeError.
	Unkept bool
}
