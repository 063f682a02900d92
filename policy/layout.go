package policy

// Layout is what a policy needs mounted. Whatever it leaves out is absent from
// the sandbox. All paths are absolute.
type Layout struct {
	// System folders are bound read-only: the policy lets all of each be read
	// but for Masked, and none of it be written.
	System []string
	// Masked paths inside System are covered with something unreadable.
	Masked []string
	// Served trees are behind FUSE, where each operation is judged: home, the
	// workspace, and any other place whose rules a bind cannot hold.
	Served []string
	// Direct folders are bound writable, neither judged nor recorded: the policy
	// allows everything in each.
	Direct []string
	// Private folders start empty and vanish with the run.
	Private []string
}

// AlwaysPrivate are the folders that are Private under any policy.
func AlwaysPrivate() []string { return []string{"/tmp", "/var/tmp", "/run", "/dev/shm"} }
