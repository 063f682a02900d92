package repo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"belay/internal/posix"
)

const (
	maxObject = 32 << 20
	// maxWork bounds the bytes that one question may read and inflate.
	maxWork  = 256 << 20
	maxPacks = 256
)

// kind is an object's type, numbered as in a pack.
type kind byte

const (
	kindCommit kind = 1 + iota
	kindTree
	kindBlob
	kindOffsetDelta kind = 6
	kindRefDelta    kind = 7
)

// objects reads a repository's objects for one question.
type objects struct {
	dir      string
	hashSize int
	budget   int64
	packs    []pack
	listed   bool
}

func (r *Repo) objectsOf(t worktree) *objects {
	return &objects{dir: posix.Join(t.commonDir, "objects"), hashSize: r.hashSize(t), budget: maxWork}
}

func (o *objects) close() {
	for _, p := range o.packs {
		_, _ = p.index.Close(), p.data.Close()
	}
}

func (o *objects) spend(size int64) error {
	if size < 0 || size > maxObject || size > o.budget {
		return errTooLarge
	}
	o.budget -= size
	return nil
}

func (o *objects) read(id []byte, want kind) ([]byte, error) {
	name := hex.EncodeToString(id)
	got, data, err := o.readLoose(posix.Join(o.dir, name[:2], name[2:]))
	if absent(err) {
		got, data, err = o.readPacked(id)
	}
	if err == nil && got != want {
		return nil, errDamaged
	}
	return data, err
}

func (o *objects) readLoose(path string) (kind, []byte, error) {
	file, _, err := openFile(path)
	if err != nil {
		return 0, nil, err
	}
	defer file.Close()
	inflated, err := zlib.NewReader(metered{file, o})
	if err != nil {
		return 0, nil, err
	}
	in := bufio.NewReader(inflated)
	header, err := in.ReadSlice(0)
	if err != nil {
		return 0, nil, err
	}
	name, digits, _ := bytes.Cut(header[:len(header)-1], []byte(" "))
	k := kind(1 + slices.Index([]string{"commit", "tree", "blob"}, string(name)))
	size, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil {
		return 0, nil, err
	}
	data, err := o.take(in, size)
	return k, data, err
}

func (o *objects) take(in io.Reader, size int64) ([]byte, error) {
	if err := o.spend(size); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err := io.ReadFull(in, data)
	return data, err
}

// metered charges for input, since a stream of empty blocks inflates to nothing without end.
type metered struct {
	in      io.Reader
	objects *objects
}

func (m metered) Read(p []byte) (int, error) {
	if err := m.objects.spend(int64(len(p))); err != nil {
		return 0, err
	}
	return m.in.Read(p)
}

func (o *objects) readPacked(id []byte) (kind, []byte, error) {
	if !o.listed {
		o.listed = true
		o.openPacks()
	}
	for _, p := range o.packs {
		if offset, err := findOffset(p.index, id); err == nil {
			return o.unpack(p.index, p.data, offset)
		}
	}
	return 0, nil, errors.New("no such object")
}

type pack struct{ index, data *os.File }

func (o *objects) openPacks() {
	path := posix.Join(o.dir, "pack")
	dir, err := openFolder(path)
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(8 * maxPacks)
	for _, name := range names {
		base, ok := strings.CutSuffix(posix.Join(path, name), ".idx")
		if !ok || len(o.packs) == maxPacks {
			continue
		}
		index, _, err := openFile(base + ".idx")
		if err != nil {
			continue
		}
		data, _, err := openFile(base + ".pack")
		if err != nil {
			_ = index.Close()
			continue
		}
		o.packs = append(o.packs, pack{index, data})
	}
}
