package deputy

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"belay/internal/posix"
	"belay/policy"
	"belay/supervisor/rpc"
)

type (
	readParams struct {
		Path string
		// Line counts from 1.
		Line, Limit *uint32
	}
	readResult struct {
		Content string `json:"content"`
	}
	writeParams struct {
		Path    string
		Content *string
	}
)

func checkPath(member, path string) error {
	if !filepath.IsAbs(path) || len(path) >= unix.PathMax || strings.Contains(path, "\x00") {
		return rpc.Errorf(rpc.CodeParams, "%s must be an absolute path, and %.200q is none", member, path)
	}
	return nil
}

// coded gives an error of the system the code by which agents and the supervisor know it.
func coded(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// Gemini CLI goes by these words.
		return rpc.Errorf(CodeNotFound, "Resource not found: %v", err)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.EROFS):
		return rpc.Errorf(CodeDenied, "%v", err)
	default:
		return err
	}
}

// openRegular does not wait on a pipe, and reads no device.
func openRegular(path string, flags int) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, rpc.Errorf(rpc.CodeParams, "%q is not a regular file", path)
	}
	file, err := os.OpenFile(path, flags|unix.O_NONBLOCK|unix.O_NOCTTY, 0o666)
	return file, coded(err)
}

func (d *deputy) read(p readParams) (readResult, error) {
	if err := checkPath("path", p.Path); err != nil {
		return readResult{}, err
	}
	file, err := openRegular(p.Path, os.O_RDONLY)
	if err != nil {
		return readResult{}, err
	}
	defer file.Close()
	first, count := int64(1), int64(math.MaxUint32)
	if p.Line != nil {
		first = max(1, int64(*p.Line))
	}
	if p.Limit != nil {
		count = int64(*p.Limit)
	}
	text, err := readLines(file, first, count, d.maxRead)
	if err == nil && !utf8.Valid(text) {
		err = rpc.Errorf(rpc.CodeParams, "%q is not UTF-8 text", p.Path)
	}
	return readResult{string(text)}, coded(err)
}

// readLines holds no more than limit bytes, however long the file or a line is.
func readLines(file io.Reader, first, count int64, limit int) (text []byte, err error) {
	reader := bufio.NewReaderSize(file, 64<<10)
	for line := int64(1); line < first+count; {
		part, err := reader.ReadSlice('\n')
		if line >= first {
			if len(text)+len(part) > limit {
				return nil, rpc.Errorf(CodeTooLarge, "a read may be %d bytes at most", limit)
			}
			text = append(text, part...)
		}
		switch {
		case err == nil:
			line++
		case errors.Is(err, io.EOF):
			return text, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
	return text, nil
}

func (d *deputy) write(p writeParams) (done, error) {
	if err := checkPath("path", p.Path); err != nil {
		return done{}, err
	}
	if p.Content == nil {
		return done{}, rpc.Errorf(rpc.CodeParams, "a write needs content")
	}
	resolved := policy.Resolve(p.Path)
	if !posix.Within(resolved, d.workspace) && d.leavesByLink(p.Path) {
		return done{}, rpc.Errorf(CodeLinkOut, "it leads to %s", resolved)
	}
	if err := os.MkdirAll(filepath.Dir(resolved), 0o777); err != nil {
		return done{}, coded(err)
	}
	file, err := openRegular(resolved, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|unix.O_NOFOLLOW)
	if err != nil {
		return done{}, err
	}
	_, err = file.WriteString(*p.Content)
	// A file of settings is judged by its content, as it is closed.
	return done{}, coded(errors.Join(err, file.Close()))
}

// leavesByLink reports whether a path that ends outside the workspace ends in a
// symlink, or passes one in the workspace. Home itself may lie behind one.
func (d *deputy) leavesByLink(path string) bool {
	at, isLink := "/", false
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." {
			continue
		}
		next := filepath.Join(at, name)
		_, err := os.Readlink(next)
		if isLink = err == nil; isLink && posix.Within(at, d.workspace) {
			return true
		}
		if at = next; isLink {
			at = policy.Resolve(next)
		}
	}
	return isLink
}
