package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Finding is something that Verify has to say of one place in the log.
type Finding struct {
	// Code is one of the constants below.
	Code string `json:"code"`
	File string `json:"file"`
	// Line and Record are 0 where the finding is about a whole file.
	Line   int    `json:"line,omitempty"`
	Record uint64 `json:"record,omitempty"`
	Text   string `json:"text"`
}

// The codes of tampering.
const (
	Edited   = "edited"
	Removed  = "removed"
	Moved    = "moved"
	Inserted = "inserted"
	CutOff   = "cut-off"
	BadHead  = "bad-head"
	Unlisted = "unlisted"
)

// The codes of what a crash leaves.
const (
	Torn      = "torn"
	Unwritten = "unwritten"
	Leftover  = "leftover"
)

func (f Finding) String() string {
	if f.Line == 0 {
		return f.File + ": " + f.Text
	}
	return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Text)
}

// Verified is the outcome of Verify.
type Verified struct {
	Runs    int    `json:"runs"`
	Expired int    `json:"expired"`
	Records uint64 `json:"records"`
	// Faults holds the first sign of tampering in each chain, and Notes what crashes left.
	Faults []Finding `json:"faults"`
	Notes  []Finding `json:"notes"`
}

// Verify checks the whole log in a folder, while runs may write to it. It changes nothing.
func Verify(dir string, key []byte) (Verified, error) {
	v := verifier{dir: dir, key: key, Verified: Verified{Faults: []Finding{}, Notes: []Finding{}}}
	if locks, err := os.Open(headPath(logPath(dir, indexName))); err == nil {
		defer locks.Close()
		release, err := sweepLock.take(locks, shared)
		if err != nil {
			return v.Verified, err
		}
		defer release()
	}
	// A run is in the index before its first record is written, so this comes first.
	present := slices.DeleteFunc(Runs(dir, ""), func(path string) bool { return sizeOf(path) == 0 })
	runs := listings{}
	if err := v.check(indexName, 0, runs.take); err != nil {
		return v.Verified, err
	}
	indexSound := len(v.Faults) == 0
	for _, path := range present {
		name := filepath.Base(filepath.Dir(path)) + "/" + RunID(path)
		if runs[name] == nil && indexSound {
			v.Faults = append(v.Faults, Finding{Code: Unlisted, File: path, Text: "the index does not list this run"})
		} else if runs[name] == nil {
			runs[name] = &listing{}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(runs)) {
		if runs[name].expired {
			if v.Expired++; sizeOf(logPath(dir, name)) > 0 {
				v.Notes = append(v.Notes, Finding{Code: Leftover, File: logPath(dir, name), Text: "this run has expired, so its file is not checked"})
			}
			continue
		}
		v.Runs++
		if err := v.check(name, runs[name].records, func(record) {}); err != nil {
			return v.Verified, err
		}
	}
	return v.Verified, nil
}

type verifier struct {
	Verified
	dir string
	key []byte
}

// readHead reads a head, which must come before its chain's files are opened.
func (v *verifier) readHead(name string) (head, error) {
	file, err := openHead(logPath(v.dir, name), os.O_RDONLY, v.key, name)
	if errors.Is(err, fs.ErrNotExist) {
		return head{}, errNoHead
	} else if err != nil {
		return head{}, err
	}
	defer file.Close()
	return file.read()
}

// check verifies one chain, which has at least so many records, and hands on each that is authentic.
func (v *verifier) check(name string, atLeast uint64, each func(record)) error {
	path := logPath(v.dir, name)
	live := Live(path)
	h, headErr := v.readHead(name)
	if errors.Is(headErr, errOtherKey) && name == indexName {
		return fmt.Errorf("the audit log cannot be verified: %w\nhint: set audit.key in config.yaml, and its variable if it has one, as they were", headErr)
	}
	if headErr != nil && !errors.Is(headErr, errNoHead) && !errors.Is(headErr, errBadHead) && !errors.Is(headErr, errOtherKey) {
		return fmt.Errorf("%s: %w", path, headErr)
	}
	s, err := takeSnapshot(path)
	if err != nil {
		return err
	}
	defer s.close()
	w := walk{sealer: newSealer(v.key, name), first: max(h.First, 1), next: max(h.First, 1)}
	for l, err := range s.lines(position{}) {
		if err != nil {
			return err
		}
		if r, ok := w.step(l); ok {
			each(r)
		}
	}
	v.Records += w.next - w.first
	switch end := max(h.Records, atLeast); {
	case w.fault != nil:
		v.Faults = append(v.Faults, *w.fault)
	case s.isEmpty() && (end > 0 || headErr != nil):
		v.Faults = append(v.Faults, Finding{Code: Removed, File: path, Record: w.next, Text: fmt.Sprintf("the whole file was removed, from record %d on", w.next)})
	case w.next <= end:
		v.Faults = append(v.Faults, Finding{Code: CutOff, File: path, Line: w.linesOf(path) + 1, Record: w.next, Text: span(w.next, end) + " cut off the end"})
	case headErr != nil:
		v.Faults = append(v.Faults, Finding{Code: BadHead, File: path, Text: headErr.Error() + ", so nothing shows where it should end"})
	case !live:
		v.Notes = append(v.Notes, w.torn...)
		if h.Pending > 0 {
			v.Notes = append(v.Notes, Finding{Code: Unwritten, File: path, Text: fmt.Sprintf("the run ended before %d of its events had a record", h.Pending)})
		}
	}
	return nil
}

func span(first, last uint64) string {
	if first == last {
		return fmt.Sprintf("record %d was", first)
	}
	return fmt.Sprintf("record %d and the %d after it were", first, last-first)
}

// walk follows a chain line by line, up to its first fault.
type walk struct {
	sealer sealer
	// next is the record that must come next, and prev the HMAC that it must name.
	first, next uint64
	prev        string
	latest      line
	fault       *Finding
	torn        []Finding
}

func (w *walk) linesOf(path string) int {
	if w.latest.path != path {
		return 0
	}
	return w.latest.after.line
}

// step takes the next line, and returns its record if that is authentic.
func (w *walk) step(l line) (record, bool) {
	if l.torn {
		w.torn = append(w.torn, Finding{Code: Torn, File: l.path, Line: l.after.line, Text: "this line was torn, as by a crash, and no record is missing"})
		return record{}, false
	}
	r, authentic := open[record](w.sealer, l.text)
	fail := func(code, text string) {
		w.fault = &Finding{Code: code, File: l.path, Line: l.after.line, Record: w.next, Text: text}
	}
	switch {
	case w.fault != nil:
		if authentic && r.Number == w.next {
			w.found()
		}
	case !authentic:
		fail(Edited, span(w.next, w.next)+" edited")
	case r.Number < w.first && w.next == w.first:
		// It has expired, and its file was about to go.
	case r.Number > w.next:
		fail(Removed, span(w.next, r.Number-1)+" removed")
	case r.Number < w.next:
		fail(Inserted, fmt.Sprintf("a copy of record %d was put before record %d", r.Number, w.next))
	case r.Prev != w.prev && w.next > w.first:
		fail(Inserted, fmt.Sprintf("record %d belongs to another copy of the log", w.next))
	default:
		w.next, w.prev, w.latest = w.next+1, r.MAC, l
	}
	return r, authentic
}

// found corrects the fault, now that the record that it missed has turned up further on.
func (w *walk) found() {
	switch w.fault.Code {
	case Removed:
		w.fault.Code, w.fault.Text = Moved, span(w.next, w.next)+" moved: another is in its place"
	case Edited:
		w.fault.Code, w.fault.Text = Inserted, fmt.Sprintf("a line was put before record %d", w.next)
	}
}

// isRunName keeps a name that the index gives within the log's folder.
func isRunName(name string) bool { return filepath.IsLocal(name) && strings.Count(name, "/") == 1 }
