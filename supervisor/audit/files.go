package audit

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"belay/settings"
)

// A chain NAME is the file NAME.jsonl, after the parts that were rotated out of
// it, NAME.jsonl.000001 and so on, and has its head in NAME.head.
const (
	logSuffix  = ".jsonl"
	headSuffix = ".head"
	indexName  = "index"
)

// Dir is the folder that holds the whole log.
func Dir(dirs settings.Dirs) string { return filepath.Join(dirs.State, "audit") }

// runName is the name of a run's chain.
func runName(workspace, run string) string { return settings.ProjectID(workspace) + "/" + run }

func logPath(dir, name string) string { return filepath.Join(dir, name+logSuffix) }

func headPath(log string) string { return strings.TrimSuffix(log, logSuffix) + headSuffix }

func partPath(log string, number int) string { return fmt.Sprintf("%s.%06d", log, number) }

// RunID is the id of the run with this log.
func RunID(path string) string { return strings.TrimSuffix(filepath.Base(path), logSuffix) }

// folder is a listing of the parts of every log in one folder, in order.
type folder map[string][]int

func listParts(dir string) folder {
	listing := folder{}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, suffix, _ := strings.Cut(entry.Name(), logSuffix+".")
		log := logPath(dir, name)
		if number, err := strconv.Atoi(suffix); err == nil && number > 0 && filepath.Base(partPath(log, number)) == entry.Name() {
			listing[log] = append(listing[log], number)
		}
	}
	for _, numbers := range listing {
		slices.Sort(numbers)
	}
	return listing
}

// parts lists the files rotated out of a log, oldest first.
func (f folder) parts(log string) (paths []string) {
	for _, number := range f[log] {
		paths = append(paths, partPath(log, number))
	}
	return paths
}

func partsOf(log string) []string { return listParts(filepath.Dir(log)).parts(log) }

// Runs lists the logs of a workspace's runs, or of all runs if it is "", oldest first.
func Runs(dir, workspace string) []string {
	projects := []string{settings.ProjectID(workspace)}
	if workspace == "" {
		entries, _ := os.ReadDir(dir)
		projects = nil
		for _, entry := range entries {
			projects = append(projects, entry.Name())
		}
	}
	var logs []string
	for _, project := range projects {
		entries, _ := os.ReadDir(filepath.Join(dir, project))
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), logSuffix) {
				logs = append(logs, filepath.Join(dir, project, entry.Name()))
			}
		}
	}
	// A run's id starts with its time.
	slices.SortFunc(logs, func(a, b string) int { return cmp.Compare(RunID(a), RunID(b)) })
	return logs
}

func sizeOf(paths ...string) (size int64) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}
