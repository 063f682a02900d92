package sandtest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

func readableByAll(module string) bool {
	return walkSource(module, func(_ string, info fs.FileInfo) error {
		if info.Mode()&0o004 == 0 || info.IsDir() && info.Mode()&0o001 == 0 {
			return fs.ErrPermission
		}
		return nil
	}) == nil
}

// copyModule makes a copy for a test user who may not read the checkout.
func copyModule(module, scratch string) (string, error) {
	target := filepath.Join(scratch, Source)
	return target, walkSource(module, func(path string, info fs.FileInfo) error {
		to := filepath.Join(target, path[len(module):])
		switch {
		case info.IsDir():
			return os.MkdirAll(to, 0o755)
		case info.Mode().IsRegular():
			return copyFile(path, to, info.Mode())
		}
		return nil
	})
}

func walkSource(module string, visit func(path string, info fs.FileInfo) error) error {
	return filepath.Walk(module, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if info.IsDir() && info.Name() == ".git" {
			return filepath.SkipDir
		}
		return visit(path, info)
	})
}

func copyFile(from, to string, mode fs.FileMode) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// removeTree also removes what lies in read-only folders, as Go's module cache makes them.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
