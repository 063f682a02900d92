// Package lockedfile changes a small file that several belay processes share.
// Start with Update. Readers need no lock: the file is only ever replaced whole.
package lockedfile

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// Update replaces the file with what next returns, unless that is nil. No other
// Update of the file runs meanwhile. The file and its folder are for their owner alone.
func Update(path string, next func() ([]byte, error)) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	// A child that is between fork and exec would keep the lock past Close.
	defer func() { _ = syscall.Flock(int(lock.Fd()), syscall.LOCK_UN) }()
	data, err := next()
	if err != nil || data == nil {
		return err
	}
	temp, err := os.OpenFile(path+".new", os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return os.Rename(temp.Name(), path)
}
