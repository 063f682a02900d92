package command

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
)

// routineFiles is the most files of the user's that one command may delete by
// name, with no folder among them, as part of ordinary editing.
const routineFiles = 5

// deletionAct is the act of every deletion, so that approving `find -exec rm` covers each rm that it starts.
const deletionAct = "delete"

const nothingLost = "nothing of the user's"

// checkDeletion weighs the operands of rm and its like.
func (j *judgement) checkDeletion(c *call) (hazard, bool) {
	args := c.arguments()
	recursive := args.has("--recursive") || !c.tool.Files
	if len(args.operands) == 0 {
		return hazard{}, false
	}
	h := j.weigh(args.words(0), recursive, c.scope)
	// Builds remove temporary and absent files by the hundred: that is not worth showing.
	return h, recursive || c.swept || !h.mild || h.detail != nothingLost || j.set.config.Mode == Manual
}

// checkSync weighs the destination of a copy that deletes what its source lacks.
func (j *judgement) checkSync(c *call) (hazard, bool) {
	words := c.arguments().words(0)
	if len(words) < 2 {
		return hazard{}, false
	}
	last := words[len(words)-1]
	if host, _, ok := strings.Cut(last, ":"); ok && !strings.Contains(host, "/") {
		return hazard{detail: "on " + host}, true
	}
	h := j.weigh([]string{last + "/"}, true, c.scope)
	if !h.mild {
		h.detail = "up to " + h.detail
	}
	return h, true
}

// targets sorts the paths of a deletion by what is known of them.
type targets struct {
	// work may be the user's; output has a name that builds give their products.
	work, output []string
	folders      bool
	// beyond says why the deletion asks whatever its size.
	beyond string
}

func (j *judgement) sortTargets(words []string, recursive bool, sc scope) targets {
	var t targets
	if j.entries += len(words); len(words) > maxPaths || j.entries > maxEntries {
		return targets{beyond: "too many paths to weigh"}
	}
	workspace, resolved := j.set.config.Workspace, map[string]string{}
	for _, word := range words {
		file := absolute(word, sc.dir)
		switch {
		case file == "" || j.temporary(file):
			continue
		case sc.remote:
			if recursive && !isOutputName(file) && !slices.Contains([]string{"build", "dist", "target"}, path.Base(file)) {
				t.beyond = "not on this machine"
			}
			continue
		case isUnknown(file):
			if recursive || strings.Contains(file, unknownOutput) {
				t.beyond = "the target is not known until it runs"
			}
			continue
		}
		dir, name := path.Split(file)
		if strings.HasSuffix(word, "/") || strings.HasSuffix(word, "/.") {
			dir, name = file, ""
		}
		if _, ok := resolved[dir]; !ok {
			resolved[dir] = resolve(dir, true)
		}
		file = path.Join(resolved[dir], name)
		info, err := os.Lstat(file)
		switch {
		case j.scratch(file) || err != nil && j.live || err == nil && info.IsDir() && !recursive:
		case !within(file, workspace):
			t.beyond = file + " is outside the workspace, where rollback does not reach"
		case err == nil && slices.Contains([]string{"/.git", "/.git/objects", "/.git/refs"}, file[len(workspace):]):
			t.beyond = "the repository's history"
		case err != nil:
		case isOutput(file, workspace, info):
			t.output = append(t.output, file)
		default:
			t.work, t.folders = append(t.work, file), t.folders || info.IsDir()
		}
	}
	return t
}

// weigh judges a deletion by what it would take.
func (j *judgement) weigh(words []string, recursive bool, sc scope) hazard {
	t := j.sortTargets(words, recursive, sc)
	if t.beyond != "" {
		return hazard{detail: t.beyond}
	}
	if j.world == nil {
		if len(t.work)+len(t.output) == 0 {
			return hazard{mild: true, detail: nothingLost}
		}
		return hazard{mild: !recursive && len(words) <= routineFiles, act: deletionAct}
	}
	loss, output := j.loss(t.work), j.loss(t.output)
	// A name such as node_modules means nothing once git holds files under it.
	if output.Files > output.Uncommitted {
		loss.Files, loss.Uncommitted = loss.Files+output.Files, loss.Uncommitted+output.Uncommitted
		t.folders = t.folders || recursive
	} else {
		loss.Disposable += output.Files
	}
	loss.Disposable += output.Disposable
	h := hazard{detail: loss.describe(), act: deletionAct}
	switch {
	case loss.Files == 0:
		h.mild = !loss.Partial || len(t.work) == 1 && loss.Disposable > 0
	case !t.folders && !sc.swept && loss.Files <= routineFiles:
		h.mild = true
	case loss.Files == loss.Uncommitted:
		// A build's own recipe names what it generated. Git holds none of it.
		h.mild = j.inside(cleaning(), maxDepth) || !t.folders && j.inside(building(), maxDepth)
	}
	return h
}

func (j *judgement) loss(files []string) Loss {
	if len(files) == 0 {
		return Loss{}
	}
	return j.world.Loss(files)
}

func (l Loss) describe() string {
	atLeast := ""
	if l.Partial {
		atLeast = "at least "
	}
	switch {
	case l.Files > 0 && l.Uncommitted > 0:
		return fmt.Sprintf("%s%s, %d with uncommitted changes", atLeast, plural(l.Files, "file"), l.Uncommitted)
	case l.Files > 0:
		return atLeast + plural(l.Files, "file")
	case l.Disposable > 0:
		return atLeast + plural(l.Disposable, "disposable file")
	default:
		return nothingLost
	}
}

// The ancestors under which a deletion is a build's doing.
var (
	building = lazyPatterns("{make,gmake,bmake,ninja,cmake,meson,scons,configure,config.status}", "{sh,bash,dash} {*configure,*config.status}")
	cleaning = lazyPatterns("{make,gmake,bmake,ninja,cmake,just,task,rake} ... *clean*", "{sh,bash,dash} {*configure,*config.status}")
)

func lazyPatterns(texts ...string) func() []*pattern {
	return sync.OnceValue(func() []*pattern {
		patterns, _ := parsePatterns(texts)
		return patterns
	})
}

// isOutput reports whether a file in the workspace is, by its name, its folder's or its first bytes, a product of a build.
func isOutput(file, workspace string, info fs.FileInfo) bool {
	if isOutputName(strings.TrimPrefix(file, workspace)) {
		return true
	}
	if info.IsDir() {
		return file != workspace && (exists(file+"/CACHEDIR.TAG") || exists(file+"/CMakeCache.txt") && !exists(file+"/CMakeLists.txt"))
	}
	return info.Mode().IsRegular() && info.Mode()&0o111 != 0 && head(file, 4) == "\x7fELF"
}

func isOutputName(file string) bool {
	for name := range strings.SplitSeq(file, "/") {
		switch name {
		case "node_modules", "__pycache__", "htmlcov", "CMakeFiles", "autom4te.cache",
			".libs", "_libs", ".deps", ".next", ".nuxt", ".turbo", ".parcel-cache", ".svelte-kit", ".gradle", ".venv", ".tox",
			".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store", "config.log", "config.status", "config.cache", "confdefs.h":
			return true
		}
		if strings.HasPrefix(name, "conftest") && name != "conftest.py" || slices.Contains([]string{
			".o", ".lo", ".a", ".la", ".so", ".obj", ".gcda", ".gcno", ".pyc", ".class", ".egg-info", ".dSYM", ".tmp", ".tsbuildinfo",
			".pyo", ".orig", ".rej", ".swp",
		}, path.Ext(name)) {
			return true
		}
	}
	return false
}
