package offline

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"belay/internal/posix"
)

// isOutput recognises what builds make, for a project with no .gitignore to say
// so: by its name, by a folder that it lies in, or as a compiled program.
func isOutput(workspace, path string, isDir bool) bool {
	dir := path
	if !isDir {
		if isOutputFile(posix.Base(path)) || isCompiled(path) {
			return true
		}
		dir = posix.Dir(path)
	}
	for ; len(dir) > len(workspace); dir = posix.Dir(dir) {
		if isOutputFolder(dir) {
			return true
		}
	}
	return false
}

func isOutputFile(name string) bool {
	switch filepath.Ext(name) {
	case ".o", ".lo", ".a", ".la", ".so", ".gcda", ".gcno", ".pyc", ".pyo", ".class", ".tsbuildinfo", ".tmp", ".orig", ".rej", ".swp", ".DS_Store":
		return true
	}
	return name == "config.log" || name == "config.status" || name == "config.cache"
}

// isLocalData recognises the files that projects keep out of git and no build makes again.
func isLocalData(name string) bool {
	switch filepath.Ext(name) {
	case ".env", ".envrc", ".local", ".pem", ".key", ".db", ".sqlite", ".sqlite3", ".tfstate", ".tfvars":
		return true
	}
	return strings.HasPrefix(name, ".env.")
}

func isOutputFolder(dir string) bool {
	switch name := posix.Base(dir); name {
	case "node_modules", "__pycache__", "CMakeFiles", "autom4te.cache", ".libs", ".deps", ".next", ".nuxt", ".turbo",
		".parcel-cache", ".svelte-kit", ".gradle", ".tox", ".venv":
		return true
	default:
		// Cargo, pytest and others tag their folders for backup tools.
		return strings.HasSuffix(name, ".egg-info") || exists(dir+"/CACHEDIR.TAG")
	}
}

func exists(path string) bool {
	_, err := posix.Stat(path)
	return err == nil
}

func isCompiled(path string) bool {
	if info, err := posix.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return false
	}
	// It may have become a FIFO since, whose opening would wait for a writer.
	file, err := posix.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|posix.NoFollow, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	magic := make([]byte, 4)
	_, err = io.ReadFull(file, magic)
	return err == nil && string(magic) == "\x7fELF"
}
