package keys

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

const (
	localFile   = "audit.key"
	wrappedFile = "key.json"
	// wrappedVersion is the format of wrappedFile.
	wrappedVersion = 1
	maxFile        = 64 << 10
)

func generate() []byte {
	random := make([]byte, minLength)
	_, _ = rand.Read(random) // it never fails
	return hex.AppendEncode(nil, random)
}

func (o Options) local(path string) (string, error) {
	text, mode, err := o.readOrMake(path, func() ([]byte, error) { return append(generate(), '\n'), nil })
	// Windows has no modes: there, the folder's access list keeps others out.
	if err == nil && mode.Perm()&0o077 != 0 && runtime.GOOS != "windows" {
		err = fmt.Errorf("others may use it\nhint: chmod 600 %s", path)
	}
	return string(text), err
}

// A wrapper encrypts with a key that never leaves its service.
type wrapper interface {
	Encrypt(ctx context.Context, plain []byte) ([]byte, error)
	Decrypt(ctx context.Context, wrapped []byte) ([]byte, error)
}

// envelope is the content of wrappedFile.
type envelope struct {
	Version  int    `json:"v"`
	Provider string `json:"provider"`
	Wrapped  []byte `json:"wrapped"`
}

// unwrap has a service decrypt the key that is kept beside the log. A new key
// takes that way too, which shows at once whether it can be had again.
func (o Options) unwrap(ctx context.Context, provider string, kms wrapper) (string, error) {
	path := filepath.Join(o.LogDir, wrappedFile)
	text, _, err := o.readOrMake(path, func() ([]byte, error) {
		wrapped, err := kms.Encrypt(ctx, generate())
		if err != nil {
			return nil, err
		}
		return json.Marshal(envelope{wrappedVersion, provider, wrapped})
	})
	if err != nil {
		return "", err
	}
	var e envelope
	if json.Unmarshal(text, &e) != nil || e.Version != wrappedVersion || e.Provider != provider {
		return "", fmt.Errorf("%s is not a key that %s wrapped\nhint: set audit.key as it was, or move %s aside to begin a new log", path, provider, o.LogDir)
	}
	key, err := kms.Decrypt(ctx, e.Wrapped)
	return string(key), err
}

// readOrMake reads a file. Of several processes that make it at once, all get the first one's.
func (o Options) readOrMake(path string, content func() ([]byte, error)) ([]byte, fs.FileMode, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		if !o.Create {
			return nil, 0, fmt.Errorf("%w: there is no %s", ErrMissing, filepath.Base(path))
		}
		var text []byte
		if text, err = content(); err != nil {
			return nil, 0, err
		}
		if err = publish(path, text); err != nil {
			return nil, 0, fmt.Errorf("%w\nhint: set XDG_STATE_HOME to a folder that you can write", err)
		}
		file, err = os.Open(path)
	}
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	text, err := io.ReadAll(io.LimitReader(file, maxFile))
	return text, info.Mode(), err
}

// publish makes a file appear whole and on the disk, unless it is there already.
func publish(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".key")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(text)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
