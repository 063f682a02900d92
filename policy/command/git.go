package command

import (
	"path"
	"strings"

	"belay/internal/posix"
)

// checkGit judges a git command that destroys something in its own repository.
func (j *judgement) checkGit(check string, c *call) (hazard, bool) {
	dir, tree, repository := gitPlaces(c)
	if words := c.arguments().words(1); check == "push" {
		// Only a push to a repository that is itself temporary can do no harm.
		return hazard{}, len(words) == 0 || !path.IsAbs(words[0]) || !j.temporary(path.Clean(words[0]))
	}
	// Agents, package managers and test suites keep repositories of their own,
	// and git stash and the hook runners put back what they take away.
	if j.inside(c.tool.inside, 1) || j.agentState(repository) || j.scratch(tree) && j.scratch(repository) && (j.live || exists(tree)) {
		return hazard{}, false
	}
	sc, args := c.scope, c.arguments()
	sc.dir = dir
	switch check {
	case "git-rm":
		return j.weigh(args.words(1), args.has("-r"), sc), true
	case "clean":
		h, loss := j.weighChanges(args.words(1), dir, true, sc)
		if loss.Local > 0 && (args.has("-x") || args.has("-X")) {
			return hazard{detail: plural(loss.Local, "ignored file") + " of settings, keys or data"}, true
		}
		h.mild = h.mild || args.has("-X")
		return h, true
	case "discard":
		paths := gitPaths(args, dir)
		if len(paths) == 0 && !args.has("--force") {
			return hazard{}, false
		}
		h, _ := j.weighChanges(paths, j.top(tree), false, sc)
		return h, true
	}
	return hazard{}, true
}

// gitPlaces applies git's global options: where it runs, the tree that it changes and its repository.
func gitPlaces(c *call) (dir, tree, repository string) {
	dir, repository = c.dir, c.gitDir
	args := c.arguments()
	for _, f := range args.flags[:args.globals] {
		switch f.name {
		case "-C":
			dir = absolute(f.value+"/.", dir)
		case "--work-tree":
			tree = f.value
		case "--git-dir":
			repository = f.value
		}
	}
	return dir, absolute(path.Join(tree, "."), dir), absolute(path.Join(repository, "."), dir)
}

// gitPaths picks the files out of the operands of checkout or restore.
func gitPaths(args *arguments, dir string) []string {
	var paths []string
	command := args.operands[0].text
	for i, o := range args.operands[1:] {
		// checkout's first operand is a branch unless a file has its name.
		if command == "restore" || o.literal || command == "checkout" && (i > 0 || o.text == "." || exists(absolute(o.text, dir))) {
			paths = append(paths, o.text)
		}
	}
	return paths
}

func (j *judgement) top(tree string) string {
	if within(tree, j.set.config.Workspace) {
		return j.set.config.Workspace
	}
	return tree
}

// weighChanges counts the untracked files, or else the changed ones, under the paths or under whole if there are none.
func (j *judgement) weighChanges(paths []string, whole string, untracked bool, sc scope) (hazard, Loss) {
	files := make([]string, 0, len(paths)+1)
	for _, each := range paths {
		if strings.ContainsAny(each, "*?[:") {
			files = append(files[:0], whole)
			break
		}
		files = append(files, absolute(each, sc.dir))
	}
	if len(files) == 0 {
		files = append(files, whole)
	}
	for _, file := range files {
		if j.world == nil || isUnknown(file) || !within(file, j.set.config.Workspace) {
			return hazard{}, Loss{}
		}
	}
	loss := j.world.Loss(files)
	if untracked && loss.Untracked > 0 {
		return hazard{detail: plural(loss.Untracked, "untracked file")}, loss
	}
	if changed := loss.Uncommitted - loss.Untracked; !untracked && changed > 0 {
		return hazard{detail: plural(changed, "file") + " with uncommitted changes"}, loss
	}
	// With nothing there to weigh, text is judged by its words.
	if loss.Partial || loss == (Loss{}) && !j.live {
		return hazard{}, loss
	}
	return hazard{mild: true, detail: nothingLost}, loss
}

func exists(file string) bool {
	_, err := posix.Lstat(file)
	return err == nil
}
