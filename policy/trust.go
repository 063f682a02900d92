package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"belay/internal/posix"
	"belay/internal/yamlfile"
)

const trustVersion = 1

// trustFile is what the user has trusted in one project.
type trustFile struct {
	Version   int    `json:"version"`
	Workspace string `json:"workspace"`
	// Pins maps an item's path to its hash.
	Pins map[string]string `json:"pins"`
}

func trustPath(o Options) string {
	sum := sha256.Sum256([]byte(o.Workspace))
	return posix.Join(o.StateDir, "trust", hex.EncodeToString(sum[:8])+".json")
}

func readTrust(o Options) (trustFile, error) {
	file := trustFile{Version: trustVersion, Workspace: o.Workspace, Pins: map[string]string{}}
	if o.StateDir == "" {
		return file, nil
	}
	data, err := yamlfile.Read(trustPath(o))
	if errors.Is(err, fs.ErrNotExist) {
		return file, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err == nil && (file.Version != trustVersion || file.Workspace != o.Workspace || file.Pins == nil) {
		err = errors.New("it is of another version or project")
	}
	if err != nil {
		return file, fmt.Errorf("%s cannot be read: %w\nhint: belay policy trust --revoke starts it afresh", trustPath(o), err)
	}
	return file, nil
}

// Trust pins the items as they were when they were listed.
func Trust(o Options, items []Item) error {
	file, err := readTrust(o)
	if err != nil {
		return err
	}
	for _, item := range items {
		if item.Fault == nil {
			file.Pins[item.Path] = item.Hash
		}
	}
	data, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	path := trustPath(o)
	if err := os.MkdirAll(posix.Native(posix.Dir(path)), 0o700); err != nil {
		return err
	}
	path = posix.Native(path)
	temp := fmt.Sprintf("%s.%d", path, os.Getpid())
	if err := os.WriteFile(temp, data, 0o600); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return os.Rename(temp, path)
}

// Revoke forgets all that the user has trusted in the workspace.
func Revoke(o Options) error {
	if err := os.Remove(posix.Native(trustPath(o))); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Items lists what the project brings that needs trust, for any agent.
func Items(o Options) ([]Item, error) {
	items, _, err := survey(o, newScope(o), true, Agents())
	return items, err
}

// Untrusted lists what this run would use if the user trusted it. The policy
// among it is not loaded, and the rest is unreadable.
func (p *Policy) Untrusted() []Item { return slices.Clone(p.untrusted) }

// readProject is the project's own policy, if it has one that is trusted.
func (p *Policy) readProject(s *scope) (chain, error) {
	o := p.options
	if o.File == "" {
		p.sources = append(p.sources, sourceAt(posix.Join(o.Workspace, ProjectFile)))
	}
	if o.StateDir != "" {
		p.sources = append(p.sources, sourceAt(trustPath(o)))
	}
	items, project, err := survey(o, s, o.File == "", []string{o.Agent})
	p.untrusted = slices.DeleteFunc(items, func(item Item) bool { return item.Trusted })
	if len(p.untrusted) > 0 && p.untrusted[0].Kind == ItemPolicy {
		return chain{}, err
	}
	return project, err
}

func survey(o Options, s *scope, withPolicy bool, agents []string) (items []Item, project chain, err error) {
	path := posix.Join(o.Workspace, ProjectFile)
	if _, err := posix.Lstat(path); err == nil && withPolicy {
		// The hash is of the very bytes that are loaded, extended files included.
		item := Item{Kind: ItemPolicy, Path: ProjectFile}
		if info, err := posix.Stat(path); err != nil || !info.Mode().IsRegular() {
			item.Fault = errors.New(ProjectFile + " is not a file")
		} else {
			item.Fault = project.read(s, path, nil)
		}
		sum := sha256.New()
		for _, l := range project.files {
			fmt.Fprintf(sum, "%d %s", len(l.data), l.data)
			item.Holds = append(item.Holds, l.summary()...)
		}
		item.Hash = hex.EncodeToString(sum.Sum(nil))
		items = append(items, item)
	}
	if items = append(items, extensions(o, agents)...); len(items) == 0 {
		return nil, project, nil
	}
	file, err := readTrust(o)
	for i := range items {
		item := &items[i]
		pin := file.Pins[item.Path]
		item.Trusted = pin == item.Hash && item.Fault == nil
		item.Changed = pin != "" && !item.Trusted
		// A run that went on without a policy which the user relies on would be wider than they think.
		if item.Kind == ItemPolicy && item.Changed && item.Fault != nil {
			err = errors.Join(err, item.Fault)
		}
	}
	return items, project, err
}

// summary is the file's text without comments and blank lines, for the user to judge.
func (l *layer) summary() []string {
	text, _ := yamlfile.Text(l.data)
	var lines []string
	for line := range strings.Lines(text) {
		if bare := strings.TrimSpace(line); bare != "" && bare[0] != '#' {
			lines = append(lines, strings.TrimRight(line, " \t\n"))
		}
	}
	return lines
}

// hashFile adds a file to a hash, within what is left of a budget of bytes.
func hashFile(sum io.Writer, path string, budget *int64) error {
	file, err := openRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	content := sha256.New()
	n, err := io.Copy(content, io.LimitReader(file, *budget+1))
	if *budget -= n; *budget < 0 {
		return errTooLarge
	}
	fmt.Fprintf(sum, "%x", content.Sum(nil))
	return err
}

// Distrust says, in a line each, what is left out for want of trust.
func (p *Policy) Distrust() []string {
	var lines []string
	for _, item := range p.untrusted {
		why, fix := "it is not trusted", "`belay policy trust` shows it and asks"
		if item.Fault != nil {
			fix, _, _ = strings.Cut(item.Fault.Error(), "\n")
		} else if item.Changed {
			why = "it has changed since you trusted it"
		}
		lines = append(lines, fmt.Sprintf("%s (%s) is not loaded: %s; %s", item.Path, item.Kind, why, fix))
	}
	return lines
}

// TrustPolicy pins the project's policy as it is, for one that belay has just written.
func TrustPolicy(o Options) error {
	items, _, err := survey(o, newScope(o), true, nil)
	if err != nil {
		return err
	}
	return Trust(o, items)
}
