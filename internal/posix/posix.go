// Package posix names files as a run does on every system: from one root, with
// slashes. On Windows C:\src is /mnt/c/src, as in WSL2, where its runs take place;
// elsewhere nothing is converted. The functions are those of path, filepath and os.
// Start with From.
package posix

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
)

const windows = runtime.GOOS == "windows"

// Where drives and network shares appear.
const (
	drives = "/mnt/"
	shares = "/mnt/unc/"
)

// From converts one of this system's paths.
func From(native string) string {
	if windows {
		return FromWindows(native)
	}
	return native
}

// Native undoes From.
func Native(name string) string {
	if windows {
		return toWindows(name)
	}
	return name
}

// FromWindows is From as it is on Windows.
func FromWindows(native string) string {
	name := strings.ReplaceAll(native, `\`, "/")
	if share, ok := strings.CutPrefix(name, "//"); ok {
		return shares + share
	}
	if len(name) >= 3 && isLetter(name[0]) && name[1:3] == ":/" {
		return strings.TrimSuffix(drives+strings.ToLower(name[:1])+name[2:], "/")
	}
	return name
}

func toWindows(name string) string {
	share, onShare := strings.CutPrefix(name, shares)
	rest, mounted := strings.CutPrefix(name+"/", drives)
	switch {
	case onShare && strings.Contains(share, "/"):
		name = "//" + share
	case name == "/usr" || name == "/etc" || onShare || mounted && (rest == "" || rest == "unc/"):
		// The guest's system folders, and those above a drive or share, must be seen to exist.
		name = "/"
	case mounted && isLetter(rest[0]) && rest[1] == '/':
		name = strings.ToUpper(rest[:1]) + ":/" + strings.TrimSuffix(rest[2:], "/")
	}
	return strings.ReplaceAll(name, "/", `\`)
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// Join is path.Join.
func Join(parts ...string) string { return path.Join(parts...) }

// Dir is path.Dir.
func Dir(name string) string { return path.Dir(name) }

// Base is path.Base.
func Base(name string) string { return path.Base(name) }

// Clean is path.Clean.
func Clean(name string) string { return path.Clean(name) }

// IsAbs is path.IsAbs.
func IsAbs(name string) bool { return path.IsAbs(name) }

// Abs is filepath.Abs. It takes a path in either form.
func Abs(name string) (string, error) {
	abs, err := filepath.Abs(Native(name))
	return From(abs), err
}

// EvalSymlinks is filepath.EvalSymlinks.
func EvalSymlinks(name string) (string, error) {
	resolved, err := filepath.EvalSymlinks(Native(name))
	return From(resolved), err
}

// SplitList is filepath.SplitList, for a list in this system's form.
func SplitList(list string) []string { return fromEach(filepath.SplitList(list)) }

// Glob is filepath.Glob.
func Glob(pattern string) ([]string, error) {
	names, err := filepath.Glob(Native(pattern))
	return fromEach(names), err
}

func fromEach(names []string) []string {
	for i, name := range names {
		names[i] = From(name)
	}
	return names
}

// WalkDir is filepath.WalkDir.
func WalkDir(root string, visit fs.WalkDirFunc) error {
	return filepath.WalkDir(Native(root), func(name string, entry fs.DirEntry, err error) error { return visit(From(name), entry, err) })
}

// Stat is os.Stat.
func Stat(name string) (fs.FileInfo, error) { return os.Stat(Native(name)) }

// Lstat is os.Lstat.
func Lstat(name string) (fs.FileInfo, error) { return os.Lstat(Native(name)) }

// ReadDir is os.ReadDir.
func ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(Native(name)) }

// Readlink is os.Readlink.
func Readlink(name string) (string, error) {
	target, err := os.Readlink(Native(name))
	return From(target), err
}

// OpenFile is os.OpenFile.
func OpenFile(name string, flags int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(Native(name), flags, mode)
}
