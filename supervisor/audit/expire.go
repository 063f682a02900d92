package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"belay/supervisor/event"
)

// sweepEvery is how often the end of a run looks for what has expired.
const sweepEvery = time.Hour

// listing is what the index says of a run.
type listing struct {
	// opened is the number of the record that opened it, and seen the time of its latest.
	opened uint64
	seen   time.Time
	// records is its length, if it has been closed.
	records uint64
	expired bool
}

// listings holds the runs by the names of their chains.
type listings map[string]*listing

func (runs listings) take(r record) {
	if r.Kind != kindAudit || !isRunName(r.Target) {
		return
	}
	// A run whose opening has been trimmed off has expired: the record that says so follows.
	run := cmp.Or(runs[r.Target], &listing{})
	runs[r.Target], run.seen = run, r.Time
	switch r.Op {
	case opOpen:
		run.opened = r.Number
	case opClose:
		run.records = r.Count
	case opExpire:
		run.expired = true
	}
}

// sweepIfDue removes the runs and the parts of the index that the limits no
// longer keep. Each goes only after a signed record has said so, and age is
// taken from signed records alone.
func (l *Log) sweepIfDue(index *chain) error {
	if l.now().Sub(time.Unix(index.head.Swept, 0)).Abs() < min(sweepEvery, cmp.Or(time.Duration(l.limits.MaxAge), sweepEvery)) {
		return nil
	}
	if sweepLock.try(index.headFile.File, exclusive) != nil {
		return nil // the log is being verified, and the next run will do it
	}
	defer sweepLock.try(index.headFile.File, unlocked) //nolint:errcheck // closing the file frees it too
	s, err := snapshotLocked(index.path)
	if err != nil {
		return err
	}
	defer s.close()
	runs, lastIn := listings{}, map[string]record{}
	for line, err := range s.lines(position{}) {
		if err != nil {
			return err
		}
		if r, ok := open[record](index.sealer, line.text); ok && !line.torn {
			runs.take(r)
			lastIn[line.path] = r
		}
	}
	index.head.Swept = l.now().Unix()
	if err := errors.Join(index.headFile.write(index.head), l.expireRuns(index, runs)); err != nil {
		return err
	}
	return l.trimIndex(index, s.parts, lastIn, runs)
}

func (l *Log) isOld(t time.Time) bool {
	return l.limits.MaxAge > 0 && l.now().Sub(t) > time.Duration(l.limits.MaxAge)
}

func (l *Log) expireRuns(index *chain, runs listings) error {
	names := slices.SortedFunc(maps.Keys(runs), func(a, b string) int { return runs[a].seen.Compare(runs[b].seen) })
	folders, files := map[string]folder{}, map[string][]string{}
	var total int64
	for _, name := range names {
		path := logPath(l.dir, name)
		dir := filepath.Dir(path)
		if folders[dir] == nil {
			folders[dir] = listParts(dir)
		}
		if files[name] = append(folders[dir].parts(path), path, headPath(path)); !runs[name].expired {
			total += sizeOf(files[name]...)
		}
	}
	for _, name := range names {
		run, size := runs[name], sizeOf(files[name]...)
		var reason string
		switch path := logPath(l.dir, name); {
		case run.expired:
		case l.isOld(run.seen) && !Live(path):
			reason = "it is older than audit.max_age"
		// Removing a run that is already gone would make no room, and would hide that it is gone.
		case l.limits.MaxSize > 0 && total > int64(l.limits.MaxSize) && sizeOf(path) > 0 && !Live(path):
			reason = "the log is larger than audit.max_size"
		default:
			continue
		}
		if !run.expired {
			if err := l.appendTo(index, event.Event{Kind: kindAudit, Op: opExpire, Target: name, Run: filepath.Base(name), Reason: reason}); err != nil {
				return err
			}
			run.expired, total = true, total-size
		}
		if err := removeAll(files[name]); err != nil {
			return err
		}
	}
	return nil
}

// trimIndex removes the index's oldest parts, up to the first that a kept run needs.
func (l *Log) trimIndex(index *chain, parts []string, lastIn map[string]record, runs listings) error {
	needed := index.head.Records
	for _, run := range runs {
		if !run.expired {
			needed = min(needed, run.opened)
		}
	}
	var old []string
	first := index.head.First
	for _, part := range parts {
		last := lastIn[part]
		if !l.isOld(last.Time) || last.Number >= needed {
			break
		}
		old, first = append(old, part), max(first, last.Number+1)
	}
	if first > index.head.First {
		reason := fmt.Sprintf("the records before %d are older than audit.max_age", first)
		if err := l.appendTo(index, event.Event{Kind: kindAudit, Op: opTrim, Target: indexName, Reason: reason}); err != nil {
			return err
		}
		index.head.First = first
		if err := index.headFile.write(index.head); err != nil {
			return err
		}
	}
	return removeAll(old)
}

func removeAll(paths []string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
