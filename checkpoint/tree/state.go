package tree

import (
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"

	"belay/checkpoint/objects"
)

// State is what a path holds at one moment. The zero value is "nothing there".
type State struct {
	// Mode is st_mode: the type and the permissions.
	Mode uint32
	Size int64
	// Hash is a file's SHA-256, or zero if its content was not read.
	Hash objects.Hash
	// Target is where a symlink points.
	Target string

	Inode uint64
	Links uint32
	// The times are nanoseconds since 1970. Birth is 0 where it is not known.
	Modified, Changed, Birth int64

	Sparse bool
	// Racy says that the file was read so soon after a change that a later
	// write could leave its times as they are.
	Racy bool
	// Dropped says that a full store let the content go.
	Dropped bool
}

// Exists reports whether anything is there.
func (s State) Exists() bool { return s.Mode != 0 }

// Type is the type bits of Mode.
func (s State) Type() uint32 { return s.Mode & unix.S_IFMT }

// Perm is the rest of Mode.
func (s State) Perm() uint32 { return s.Mode &^ unix.S_IFMT }

// IsFile reports whether it is a regular file.
func (s State) IsFile() bool { return s.Type() == unix.S_IFREG }

// IsDir reports whether it is a folder.
func (s State) IsDir() bool { return s.Type() == unix.S_IFDIR }

// IsSymlink reports whether it is a symbolic link.
func (s State) IsSymlink() bool { return s.Type() == unix.S_IFLNK }

// Hashed reports whether Hash is known.
func (s State) Hashed() bool { return !s.Hash.IsZero() }

// Shared reports whether it has other names.
func (s State) Shared() bool { return s.Links > 1 && !s.IsDir() }

// Version names one inode's content as of one modification. It stands in for
// the hash of a file that was not read, and survives a rename.
func (s State) Version() objects.Hash {
	b := []byte("belay version\x00")
	for _, n := range []uint64{s.Inode, uint64(s.Birth), uint64(s.Size), uint64(s.Modified)} {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	return objects.Sum(b)
}

// SameVersion reports whether two files have one Version.
func (s State) SameVersion(o State) bool {
	return s.Inode == o.Inode && s.Birth == o.Birth && s.Size == o.Size && s.Modified == o.Modified
}

// SameContent reports whether two states differ in permissions at most.
func (s State) SameContent(o State) bool {
	switch {
	case s.Type() != o.Type():
		return false
	case !s.IsFile():
		return s.Target == o.Target
	case s.Hashed() && o.Hashed():
		return s.Hash == o.Hash
	default:
		return s.SameVersion(o) || s.Size == 0 && o.Size == 0
	}
}

// Same reports whether two states have one type, mode and content.
func (s State) Same(o State) bool { return s.Mode == o.Mode && s.SameContent(o) }

// Vouches reports whether a fresh stat shows that the file still has s's hash.
func (s State) Vouches(now State) bool {
	return s.Hashed() && !s.Racy && now.IsFile() && s.SameVersion(now) && s.Changed == now.Changed
}

func fromStatx(st *unix.Statx_t) State {
	nanos := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	s := State{Mode: uint32(st.Mode), Inode: st.Ino, Links: st.Nlink, Modified: nanos(st.Mtime), Changed: nanos(st.Ctime)}
	if st.Mask&unix.STATX_BTIME != 0 {
		s.Birth = nanos(st.Btime)
	}
	if s.IsFile() {
		s.Size = int64(st.Size)
		s.Sparse = st.Blocks*512+blockSize <= st.Size
		// The kernel's clock for file times ticks at 100 Hz or more. Some file systems count in seconds.
		tick := 11 * time.Millisecond
		if st.Ctime.Nsec == 0 {
			tick = 2 * time.Second
		}
		s.Racy = time.Now().UnixNano()-s.Changed < int64(tick)
	}
	return s
}
