package audit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"belay/supervisor/event"
)

// record is a line of a chain: an event, its place and the HMAC of the one before.
type record struct {
	event.Event
	Number uint64 `json:"record"`
	Prev   string `json:"prev"`
	MAC    string `json:"mac"`
}

// chain appends records to one log. It writes the record and then the head, and
// syncs neither: a killed process leaves a log that is level with its head, or ahead.
type chain struct {
	path     string
	sealer   sealer
	file     *os.File
	headFile *headFile
	head     head
	// soiled says that the file may end in what a failed write left.
	soiled bool
	buffer bytes.Buffer
}

func (c *chain) openFile() (err error) {
	c.file, err = os.OpenFile(c.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

func (c *chain) close() error { return errors.Join(c.file.Close(), c.headFile.Close()) }

// append writes one record, or leaves the chain as it was.
func (c *chain) append(e event.Event) error {
	if err := c.checkFile(); err != nil {
		return err
	}
	c.buffer.Reset()
	encoder := json.NewEncoder(&c.buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		return err
	}
	next := c.head
	next.Records++
	line := fmt.Appendf(bytes.TrimSuffix(c.buffer.Bytes(), []byte("}\n")), `,"record":%d,"prev":"%s"`, next.Records, c.head.Last)
	line, next.Last = c.sealer.seal(line)
	n, err := c.file.Write(append(line, '\n'))
	if next.Size += int64(n); err == nil {
		err = c.headFile.write(next)
	}
	if err != nil {
		c.soiled = c.file.Truncate(c.head.Size) != nil
		return err
	}
	c.head = next
	return nil
}

// checkFile refuses a file that would take a record and not keep it.
func (c *chain) checkFile() error {
	switch gone, err := unlinked(c.file); {
	case err != nil:
		return fmt.Errorf("look at %s: %w", c.path, err)
	case gone:
		return fmt.Errorf("%s was removed or replaced", c.path)
	case c.soiled:
		err = c.file.Truncate(c.head.Size)
		c.soiled = err != nil
		return err
	default:
		return nil
	}
}

// rotate makes the file the chain's newest part, and starts another. The caller holds filesLock.
func (c *chain) rotate() error {
	number, full := 1, c.file
	if taken := listParts(filepath.Dir(c.path))[c.path]; len(taken) > 0 {
		number = taken[len(taken)-1] + 1
	}
	part := partPath(c.path, number)
	if err := os.Rename(c.path, part); err != nil {
		return err
	}
	if err := c.openFile(); err != nil {
		c.file = full
		return errors.Join(err, os.Rename(part, c.path))
	}
	c.head.Size = 0
	return errors.Join(c.headFile.write(c.head), full.Close())
}

// resume finds the end of a chain that another process wrote last. It takes in
// the records that a crash left beyond the head. It mends nothing: a file that
// ends in anything else is rotated as it is, for Verify to judge.
func (c *chain) resume() error {
	info, err := c.file.Stat()
	if err != nil || info.Size() == c.head.Size {
		return err
	}
	lines := bufio.NewReader(io.NewSectionReader(c.file, c.head.Size, max(0, info.Size()-c.head.Size)))
	if info.Size() < c.head.Size {
		// So it is after a crash between a rotation and its head, too.
		c.head.Size = 0
	}
	for {
		line, err := lines.ReadBytes('\n')
		r, ok := open[record](c.sealer, bytes.TrimSuffix(line, []byte("\n")))
		if err != nil || !ok || r.Prev != c.head.Last {
			break
		}
		c.head.Records, c.head.Last, c.head.Size = r.Number, r.MAC, c.head.Size+int64(len(line))
	}
	if info.Size() != c.head.Size {
		return c.rotate()
	}
	return c.headFile.write(c.head)
}
