package gate

// olderChanges is empty where the kernel has only the *at family.
func olderChanges() []change { return nil }
