package repo

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"

	"belay/internal/posix"
)

const (
	maxSymbolicRefs = 5
	maxPackedRefs   = 128 << 20
)

// errNoEntry is the one error that says for sure that HEAD lacks a name.
var errNoEntry = errors.New("not in HEAD")

// entry is one name in a tree.
type entry struct {
	id              []byte
	regular, folder bool
}

// atHead finds a name in HEAD's tree; "" is the tree itself.
func (o *objects) atHead(t worktree, name string) (entry, error) {
	text, err := resolveHead(t)
	if err != nil {
		return entry{}, err
	}
	id, err := o.parseID(text)
	if err != nil {
		return entry{}, err
	}
	commit, err := o.read(id, kindCommit)
	if err != nil {
		return entry{}, err
	}
	line, _, _ := bytes.Cut(commit, []byte("\n"))
	at := entry{folder: true}
	if at.id, err = o.parseID(strings.TrimPrefix(string(line), "tree ")); err != nil || name == "" {
		return at, err
	}
	for part := range strings.SplitSeq(name, "/") {
		if !at.folder {
			return entry{}, errNoEntry
		}
		tree, err := o.read(at.id, kindTree)
		if err != nil {
			return entry{}, err
		}
		if at, err = findEntry(tree, part, o.hashSize); err != nil {
			return entry{}, err
		}
	}
	return at, nil
}

func (o *objects) parseID(text string) ([]byte, error) {
	if len(text) != 2*o.hashSize {
		return nil, errDamaged
	}
	return hex.DecodeString(text)
}

func findEntry(tree []byte, name string, hashSize int) (entry, error) {
	for len(tree) > 0 {
		head, rest, _ := bytes.Cut(tree, []byte{0})
		mode, each, ok := bytes.Cut(head, []byte(" "))
		if !ok || len(rest) < hashSize {
			return entry{}, errDamaged
		}
		if string(each) == name {
			return entry{
				id:      rest[:hashSize],
				regular: bytes.HasPrefix(mode, []byte("100")),
				folder:  string(bytes.TrimLeft(mode, "0")) == "40000",
			}, nil
		}
		tree = rest[hashSize:]
	}
	return entry{}, errNoEntry
}

// resolveHead returns HEAD's commit in hex. A branch with no commit yet gives errNoEntry.
func resolveHead(t worktree) (string, error) {
	data, err := readFile(posix.Join(t.gitDir, "HEAD"), pathMax)
	for range maxSymbolicRefs {
		if err != nil {
			return "", err
		}
		text := strings.TrimSpace(string(data))
		ref, symbolic := strings.CutPrefix(text, "ref:")
		if !symbolic {
			return text, nil
		}
		if ref = strings.TrimSpace(ref); !strings.HasPrefix(ref, "refs/") || posix.Clean(ref) != ref {
			break
		}
		if data, err = readFile(posix.Join(t.commonDir, ref), pathMax); absent(err) {
			return packedRef(t, ref)
		}
	}
	return "", errDamaged
}

func packedRef(t worktree, ref string) (string, error) {
	data, err := readFile(posix.Join(t.commonDir, "packed-refs"), maxPackedRefs)
	if err != nil && !absent(err) {
		return "", err
	}
	before, _, found := bytes.Cut(data, []byte(" "+ref+"\n"))
	if !found {
		return "", errNoEntry
	}
	return string(before[bytes.LastIndexByte(before, '\n')+1:]), nil
}
