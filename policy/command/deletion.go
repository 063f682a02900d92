package command

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"belay/internal/posix"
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
	// files and folders exist in the workspace.
	files, folders []string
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
			if recursive && !areOutputFolders([]string{file}) {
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
			resolved[dir] = resolve(dir)
		}
		file = path.Join(resolved[dir], name)
		info, err := posix.Lstat(file)
		switch {
		case j.scratch(file) || err != nil && j.live || err == nil && info.IsDir() && !recursive:
		case !within(file, workspace):
			t.beyond = file + " is outside the workspace, where rollback does not reach"
		case err == nil && slices.Contains([]string{"/.git", "/.git/objects", "/.git/refs"}, file[len(workspace):]):
			t.beyond = "the repository's history"
		case err != nil:
		case info.IsDir():
			t.folders = append(t.folders, file)
		default:
			t.files = append(t.files, file)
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
	if j.world == nil && len(t.files)+len(t.folders) > 0 {
		return hazard{mild: !recursive && len(words) <= routineFiles, routine: true, act: deletionAct}
	}
	beneath := j.loss(t.folders)
	loss, named := beneath.plus(j.loss(t.files)), beneath.Files == 0
	h := hazard{detail: loss.describe(), act: deletionAct}
	byBuild := j.inside(building(), maxDepth)
	switch {
	case loss.Partial:
	case loss.Files == 0:
		h.mild, h.quiet = true, byBuild
	case loss.Files == loss.Untracked && (byBuild && (named || areOutputFolders(t.folders)) || j.inside(cleaning(), maxDepth)):
		// A build's own recipe names what it generated, and git holds none of it.
		h.mild = true
	case named && !sc.swept && loss.Files <= routineFiles:
		h.mild, h.routine = true, true
	}
	return h
}

// areOutputFolders reports whether each folder has a name that builds commonly write to.
func areOutputFolders(folders []string) bool {
	return !slices.ContainsFunc(folders, func(folder string) bool {
		return !slices.Contains([]string{"node_modules", "build", "_build", "dist", "out", "target", "coverage"}, path.Base(folder))
	})
}

func (j *judgement) loss(paths []string) Loss {
	if len(paths) == 0 {
		return Loss{}
	}
	return j.world.Loss(paths)
}

func (l Loss) plus(more Loss) Loss {
	return Loss{
		Files: l.Files + more.Files, Uncommitted: l.Uncommitted + more.Uncommitted, Untracked: l.Untracked + more.Untracked,
		Disposable: l.Disposable + more.Disposable, Local: l.Local + more.Local, Partial: l.Partial || more.Partial,
	}
}

func (l Loss) describe() string {
	atLeast := ""
	if l.Partial {
		atLeast = "at least "
	}
	switch {
	case l.Uncommitted > 0:
		return fmt.Sprintf("%s%s, %d with uncommitted changes", atLeast, plural(l.Files, "file"), l.Uncommitted)
	case l.Files > 0:
		return atLeast + plural(l.Files, "file")
	case l.Disposable > 0:
		return plural(l.Disposable, "disposable file")
	default:
		return nothingLost
	}
}

// The ancestors under which a deletion is a build's doing.
var (
	building = lazyPatterns("{make,gmake,bmake,ninja,cmake,meson,scons,configure,config.status}", "{npm,pnpm,yarn} run",
		"{sh,bash,dash} {*configure,*config.status}")
	cleaning = lazyPatterns("{make,gmake,bmake,ninja,cmake,just,task,rake} ... *clean*", "{sh,bash,dash} {*configure,*config.status}")
)

func lazyPatterns(texts ...string) func() []*pattern {
	return sync.OnceValue(func() []*pattern {
		patterns, _ := parsePatterns(texts)
		return patterns
	})
}
