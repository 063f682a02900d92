// Package yamlfile is the one reader of the YAML files that users write. It is
// strict about meaning and tolerant of form: an unknown key is an error with its
// line and the nearest known key, while a BOM, CRLF, another letter case in a
// keyword, or one value in place of a list all mean the same as the clean file.
// Start with Read and Decode.
//
// Fields are matched by their `yaml:"key"` tags. The tag `yaml:",inline"` folds a
// struct's keys into its parent, and `yaml:",line"` receives the line of the
// mapping. The tag `enum:"a,b"` lists a field's keywords, and `doc:"…"` describes
// it in the JSON Schema. Merged reads the tag `merge:"all"`.
package yamlfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"syscall"
	"unicode/utf16"
	"unicode/utf8"

	"belay/internal/posix"
)

// MaxSize is the largest file that is read.
const MaxSize = 1 << 20

// Error is a fault at a line of a file.
type Error struct {
	File  string
	Line  int
	Cause string
	Hint  string
}

func (e *Error) Error() string {
	text := e.File + ": " + e.Cause
	if e.Line > 0 {
		text = fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
	}
	if e.Hint != "" {
		text += "\nhint: " + e.Hint
	}
	return text
}

// Read returns the content of a file. It refuses a large one, and does not wait
// for a pipe that nothing writes to.
func Read(path string) ([]byte, error) {
	file, err := posix.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err == nil && len(data) > MaxSize {
		err = &Error{File: path, Cause: "the file is larger than 1 MiB", Hint: "check that this is the right file, or split it"}
	}
	return data, err
}

// Decode sets the fields of into that data names, and leaves the others as they
// are. Its errors are of type *Error, with name as their file.
func Decode[T any](name string, data []byte, into *T) error {
	root, err := parse(data)
	if err == nil {
		err = decode(root, reflect.ValueOf(into).Elem(), field{key: "the file"})
	}
	if fault, ok := errors.AsType[*Error](err); ok {
		fault.File = name
	}
	return err
}

// Text is data as UTF-8 with no BOM and with plain line ends.
func Text(data []byte) (string, error) {
	switch {
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		data = fromUTF16(data[2:], binary.LittleEndian)
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		data = fromUTF16(data[2:], binary.BigEndian)
	}
	data = bytes.TrimLeft(data, "\uFEFF")
	data = bytes.TrimSuffix(data, []byte{0x1A})
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return "", &Error{Line: number, Cause: "the text is not UTF-8", Hint: "save the file as UTF-8"}
		}
	}
	return string(data), nil
}

func fromUTF16(data []byte, order binary.ByteOrder) []byte {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}

// LineOf is the line of a top-level key, or 1 if the file has no such key.
func LineOf(data []byte, key string) int {
	if root, err := parse(data); err == nil {
		for _, each := range root.keys {
			if bare(each.text) == bare(key) {
				return each.line
			}
		}
	}
	return 1
}
