package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// manualPage is the README or a page of docs.
type manualPage struct {
	path string
	// prose is the text outside fenced blocks.
	prose  string
	blocks []manualBlock
}

type manualBlock struct{ language, text string }

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```\n")

func readManual(t *testing.T) []manualPage {
	t.Helper()
	paths, err := filepath.Glob("../docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	var pages []manualPage
	for _, path := range append(paths, "../README.md") {
		text, err := os.ReadFile(path)
		must(t, err)
		page := manualPage{path: path, prose: fenced.ReplaceAllString(string(text), "")}
		for _, found := range fenced.FindAllStringSubmatch(string(text), -1) {
			page.blocks = append(page.blocks, manualBlock{found[1], found[2]})
		}
		pages = append(pages, page)
	}
	return pages
}

func (p manualPage) name() string { return filepath.Base(p.path) }

// all returns the first group of each match in the prose.
func (p manualPage) all(pattern string) (found []string) {
	for _, groups := range regexp.MustCompile(pattern).FindAllStringSubmatch(p.prose, -1) {
		found = append(found, groups[1])
	}
	return found
}

// code is every span of code, and every line of a block that holds commands.
func (p manualPage) code() []string {
	found := p.all("`([^`\n]+)`")
	for _, block := range p.blocks {
		switch block.language {
		case "console":
			found = append(found, block.commands()...)
		case "sh", "":
			found = append(found, strings.Split(block.text, "\n")...)
		}
	}
	return found
}

// commands are the lines of a transcript that the reader types.
func (b manualBlock) commands() (typed []string) {
	for line := range strings.Lines(b.text) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			typed = append(typed, strings.TrimSpace(command))
		}
	}
	return typed
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := readManual(t)
	anchors, linked := map[string]bool{}, map[string]bool{}
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, page := range pages {
		for _, heading := range page.all(`(?m)^#+ (.+)$`) {
			anchors[page.path+"#"+strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")] = true
		}
	}
	for _, page := range pages {
		for _, link := range page.all(`\]\(([^):]+)\)`) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page.path
			if file != "" {
				target = filepath.Join(filepath.Dir(page.path), file)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !anchors[target+"#"+anchor] {
				t.Errorf("%s links to %s, which is not there", page.name(), link)
			}
			linked[target] = linked[target] || page.name() == "README.md"
		}
	}
	for _, page := range pages {
		if !linked[page.path] && page.name() != "README.md" {
			t.Errorf("the README does not list %s", page.name())
		}
	}
}

func TestTheManualsTasksExist(t *testing.T) {
	t.Parallel()
	tasks, err := os.ReadFile("../Taskfile.yml")
	must(t, err)
	for _, page := range readManual(t) {
		for _, code := range page.code() {
			if words := strings.Fields(code); len(words) > 1 && words[0] == "task" && !strings.Contains(string(tasks), "\n  "+words[1]+":\n") {
				t.Errorf("%s: there is no %s", page.name(), code)
			}
		}
	}
}
