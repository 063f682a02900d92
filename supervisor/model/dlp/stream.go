package dlp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"belay/policy"
)

// MaxLine is the longest line that Copy scans.
const MaxLine = 64 << 20

const streamChunk = 1 << 20

// Copy redacts a stream line by line, as the lines arrive. It stops before the
// first line that holds a blocked type.
func (s Scanner) Copy(to io.Writer, from io.Reader) error {
	var held []byte
	for line := 1; ; {
		held = slices.Grow(held, streamChunk)
		n, readErr := from.Read(held[len(held) : len(held)+streamChunk])
		held = held[:len(held)+n]
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		ready := len(held)
		if readErr == nil {
			ready = settled(held, n)
		}
		if ready == 0 && len(held) > MaxLine {
			return fmt.Errorf("line %d is longer than %d MiB, and was not written\nhint: split it into lines", line, MaxLine>>20)
		}
		if err := s.write(to, held[:ready], line); err != nil || readErr != nil {
			return err
		}
		line += bytes.Count(held[:ready], []byte("\n"))
		held = append(held[:0], held[ready:]...)
	}
}

func (s Scanner) write(to io.Writer, text []byte, line int) error {
	redacted, findings := s.Redact(text)
	if i := slices.IndexFunc(findings, func(f Finding) bool { return f.Action == policy.ActionBlock }); i >= 0 {
		before := text[:bytes.LastIndexByte(text[:findings[i].start], '\n')+1]
		redacted, _ = s.Redact(before)
		_, err := to.Write(redacted)
		return errors.Join(err, fmt.Errorf("line %d holds %s, which the policy blocks\nhint: remove it, or change its action under dlp in the policy",
			line+bytes.Count(before, []byte("\n")), findings[i].Type))
	}
	_, err := to.Write(redacted)
	return err
}

// settled is how much of text no later bytes can change the findings in: whole
// lines, up to a PEM block that has not ended. Only the last fresh bytes are new.
func settled(text []byte, fresh int) int {
	if bytes.IndexByte(text[len(text)-fresh:], '\n') < 0 {
		return 0
	}
	whole := bytes.LastIndexByte(text, '\n') + 1
	near := max(0, whole-maxPrivateKey)
	begin := bytes.LastIndex(text[near:whole], []byte("-----BEGIN "))
	if begin < 0 || bytes.Contains(text[near+begin:whole], []byte("-----END ")) {
		return whole
	}
	return bytes.LastIndexByte(text[:near+begin], '\n') + 1
}
