package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"belay/checkpoint/journal"
	"belay/checkpoint/objects"
	"belay/checkpoint/tree"
)

// Version is the newest format of the store, and the one that is written.
const Version = 1

// Limits bound a store. A zero field has no limit.
type Limits struct {
	// MaxFile is the largest file that is copied without asking.
	MaxFile int64
	// MaxSize is the most that the store may take on the disk.
	MaxSize  int64
	MaxAge   time.Duration
	MaxMarks int
}

// Options says which store to open. Paths are absolute and free of symlinks.
type Options struct {
	Dir, Workspace string
	// Common is a linked worktree's common git folder. The store remembers it.
	Common string
	// Skip lists belay's own folders, in case one lies in the workspace.
	Skip   []string
	Limits Limits
	// Ignored reports whether git ignores an absolute path. It may be nil.
	Ignored func(path string, isDir bool) bool
	// Hold pauses a live run and flushes its writes. The function that it returns
	// refreshes the run's caches and resumes it. Without Hold, nothing can be
	// rolled back during a run.
	Hold func(run string) (release func() error, err error)
	// Notice hears what the store did by itself: what it dropped, or recovered.
	// It is called with the store locked.
	Notice func(text string)
	// Announce hears of a rollback before it changes so many paths, and may refuse it.
	Announce func(label string, paths int) error
}

// Store is one workspace's timeline. It is safe for concurrent use, and any
// number of processes may have it open.
type Store struct {
	options Options
	tree    *tree.Tree
	steps   journal.Dir
	objects *objects.Store
	// large is largeFile, but for tests.
	large   int64
	ignores ignoreCache

	// mu and a flock of the head file make up the lock, which guards all below.
	mu       sync.Mutex
	headFile *os.File
	head     head
	token    uint64
	// current is the newest step, if there is one.
	current *journal.Writer
	// left is how this process last left each path that it changed, and open
	// the edits of the current step that still lack their After, whoever's they are.
	left, open map[string]*trace
	// leftAlive is the size of left after the last forgetRemoved.
	leftAlive int
	links     linkIndex
	// unsynced lists the steps that hold changes which are not yet on the disk.
	unsynced []uint64
	// triedRoom is when making room last failed, with and without dropping marks.
	triedRoom map[bool]time.Time
	scratch   []byte
}

// Open opens a workspace's store, and finishes what a killed process left half
// done. It creates nothing until the first mark.
func Open(options Options) (*Store, error) {
	if tree.Within(options.Workspace, options.Dir) {
		return nil, fmt.Errorf("the workspace %s lies inside the checkpoint store\nhint: set checkpoints.dir to another folder", options.Workspace)
	}
	common, err := readFormat(options.Dir)
	exists := err == nil
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if options.Common == "" {
		options.Common = common
	}
	t, err := tree.Open(options.Workspace, options.Common)
	if err != nil {
		return nil, err
	}
	for _, dir := range append(slices.Clip(options.Skip), options.Dir) {
		if name, ok := t.Name(dir); ok {
			t.Skip = append(t.Skip, name)
		}
	}
	s := &Store{
		options: options,
		tree:    t,
		steps:   journal.Dir(filepath.Join(options.Dir, "steps")),
		objects: objects.Open(options.Dir),
		large:   largeFile,
		left:    map[string]*trace{},
		open:    map[string]*trace{},

		triedRoom: map[bool]time.Time{},
	}
	if exists {
		s.recoverIfFree()
	}
	return s, nil
}

// Close releases the store. Close its Recorder first.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.Close()
	s.objects.Close()
	s.tree.Close()
	if s.headFile == nil {
		return nil
	}
	return s.headFile.Close()
}

// Dir is the store's folder.
func (s *Store) Dir() string { return s.options.Dir }

// Workspace is the folder whose timeline this is.
func (s *Store) Workspace() string { return s.options.Workspace }

// Limits are the store's bounds.
func (s *Store) Limits() Limits { return s.options.Limits }

// Name turns an absolute path into the form that the store uses, if it covers it.
func (s *Store) Name(abs string) (string, bool) { return s.tree.Name(abs) }

func (s *Store) path(names ...string) string {
	return filepath.Join(append([]string{s.options.Dir}, names...)...)
}

func (s *Store) notice(format string, args ...any) {
	if s.options.Notice != nil {
		s.options.Notice(fmt.Sprintf(format, args...))
	}
}

const formatText = "belay checkpoints %d\nworkspace %q\ncommon %q\n"

func readFormat(dir string) (common string, err error) {
	path := filepath.Join(dir, "format")
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	var version int
	var workspace string
	_, err = fmt.Sscanf(string(data), formatText, &version, &workspace, &common)
	switch {
	case version > Version:
		return "", fmt.Errorf("the checkpoints in %s have format %d, and this belay reads up to %d\nhint: upgrade belay", dir, version, Version)
	case len(data) == 0: // a power cut came just after it was made
		return "", fs.ErrNotExist
	case err != nil:
		return "", fmt.Errorf("%s is damaged\nhint: delete that one file, and belay writes it again", path)
	}
	return common, nil
}

// create makes whatever is missing of the store, and opens its head file.
func (s *Store) create() (err error) {
	for _, dir := range []string{"steps", "runs", "pins"} {
		err = cmp.Or(err, os.MkdirAll(s.path(dir), 0o700))
	}
	if err == nil {
		err = cmp.Or(os.Chmod(s.options.Dir, 0o700), s.objects.Init(), s.writeFormat())
	}
	if err == nil {
		s.headFile, err = os.OpenFile(s.path("head"), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err != nil {
		return fmt.Errorf("create the checkpoint store: %w\nhint: free some disk space, or set checkpoints.dir in config.yaml to a folder that you can write", err)
	}
	return nil
}

func (s *Store) writeFormat() error {
	if common, err := readFormat(s.options.Dir); err == nil && common == s.options.Common {
		return nil
	}
	temp := s.path("format." + strconv.Itoa(os.Getpid()))
	if err := os.WriteFile(temp, fmt.Appendf(nil, formatText, Version, s.options.Workspace, s.options.Common), 0o600); err != nil {
		_ = os.Remove(temp)
		return err
	}
	return os.Rename(temp, s.path("format"))
}

// Size is how much of the disk the store takes.
func (s *Store) Size() int64 {
	var size int64
	for _, dir := range []string{"", "steps", "packs", "loose"} {
		entries, _ := os.ReadDir(s.path(dir))
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
				size += diskSize(info)
			}
		}
	}
	return size
}
