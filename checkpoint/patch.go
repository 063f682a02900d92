package checkpoint

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"belay/checkpoint/textdiff"
)

// maxPatched is the largest file that goes into a patch, which holds it in memory.
const maxPatched = 128 << 20

// WritePatch writes changes in git's format, binary files included. It returns
// what a patch cannot hold. Folders are implied, and git refuses to patch its own files.
func (s *Store) WritePatch(w io.Writer, changes []FileChange) (omitted []Skip, err error) {
	out := bufio.NewWriter(w)
	for _, c := range changes {
		before, after := gitMode(c.Before), gitMode(c.After)
		if c.Git || before == after && (before == 0 || c.Before.SameContent(c.After)) {
			continue
		}
		if max(c.Before.Size, c.After.Size) > maxPatched {
			omitted = append(omitted, Skip{Path: c.Path, Reason: "it is larger than " + Bytes(maxPatched)})
			continue
		}
		old, oldErr := s.read(c.Path, c.Before, c.drafts)
		now, nowErr := s.read(c.Path, c.After, c.drafts)
		switch err := errors.Join(oldErr, nowErr); {
		case errors.Is(err, errNotKept):
			omitted = append(omitted, Skip{Path: c.Path, Reason: errNotKept.Error()})
		case err != nil:
			return omitted, fmt.Errorf("%s: %w", c.Path, err)
		case before != 0 && after != 0 && c.Before.Type() != c.After.Type():
			patchFile(out, c.Path, blob{before, old}, blob{})
			patchFile(out, c.Path, blob{}, blob{after, now})
		default:
			patchFile(out, c.Path, blob{before, old}, blob{after, now})
		}
	}
	return omitted, out.Flush()
}

// blob is a file as git sees it. A mode of 0 is no file.
type blob struct {
	mode uint32
	data []byte
}

func gitMode(s State) uint32 {
	switch {
	case s.IsSymlink():
		return 0o120000
	case !s.IsFile():
		return 0
	case s.Perm()&0o100 != 0:
		return 0o100755
	default:
		return 0o100644
	}
}

// id is git's name for the blob, which a binary patch must give in full.
func (b blob) id() []byte {
	if b.mode == 0 {
		return make([]byte, sha1.Size)
	}
	sum := sha1.New()
	fmt.Fprintf(sum, "blob %d\x00", len(b.data))
	sum.Write(b.data)
	return sum.Sum(nil)
}

func patchFile(out *bufio.Writer, path string, old, now blob) {
	from, to := quotePath("a/"+path), quotePath("b/"+path)
	same := bytes.Equal(old.data, now.data)
	if same && old.mode == now.mode {
		return
	}
	fmt.Fprintf(out, "diff --git %s %s\n", from, to)
	switch {
	case old.mode == 0:
		from = "/dev/null"
		fmt.Fprintf(out, "new file mode %o\n", now.mode)
	case now.mode == 0:
		to = "/dev/null"
		fmt.Fprintf(out, "deleted file mode %o\n", old.mode)
	case old.mode != now.mode:
		fmt.Fprintf(out, "old mode %o\nnew mode %o\n", old.mode, now.mode)
	}
	if same {
		return
	}
	fmt.Fprintf(out, "index %x..%x", old.id(), now.id())
	if old.mode == now.mode {
		fmt.Fprintf(out, " %o", now.mode)
	}
	if !textdiff.IsText(old.data) || !textdiff.IsText(now.data) {
		fmt.Fprint(out, "\nGIT binary patch\n")
		writeLiteral(out, now.data)
		writeLiteral(out, old.data)
		return
	}
	fmt.Fprintf(out, "\n--- %s\n+++ %s\n", from, to)
	for _, h := range textdiff.Hunks(old.data, now.data) {
		fmt.Fprint(out, h)
	}
}

// quotePath writes a name as git does: in C's quotes if it has anything but plain ASCII.
func quotePath(path string) string {
	var quoted strings.Builder
	for _, c := range []byte(path) {
		switch {
		case c == '"' || c == '\\':
			quoted.Write([]byte{'\\', c})
		case c < ' ' || c > '~':
			fmt.Fprintf(&quoted, `\%03o`, c)
		default:
			quoted.WriteByte(c)
		}
	}
	if quoted.String() == path && !strings.Contains(path, " ") {
		return path
	}
	return `"` + quoted.String() + `"`
}

// writeLiteral writes deflated data in git's base 85, each line led by its length as a letter.
func writeLiteral(out *bufio.Writer, data []byte) {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	const digits = "0123456789" + letters + "!#$%&()*+-;<=>?@^_`{|}~"
	var deflated bytes.Buffer
	z := zlib.NewWriter(&deflated)
	_, _ = z.Write(data) // a buffer cannot fail
	_ = z.Close()
	fmt.Fprintf(out, "literal %d\n", len(data))
	for part := range slices.Chunk(deflated.Bytes(), len(letters)) {
		line := []byte{letters[len(part)-1]}
		for group := range slices.Chunk(part, 4) {
			var padded [4]byte
			copy(padded[:], group)
			for n, weight := binary.BigEndian.Uint32(padded[:]), uint32(85*85*85*85); weight > 0; weight /= 85 {
				line = append(line, digits[n/weight%85])
			}
		}
		fmt.Fprintf(out, "%s\n", line)
	}
	fmt.Fprintln(out)
}
