// Command depguard is a belay plugin that judges package installs by what the
// project already depends on. It denies a name that is one slip away from a
// dependency's, as a typosquat is, and asks about any other new one.
// Build it with GOOS=wasip1 GOARCH=wasm.
package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type question struct {
	Workspace string   `json:"workspace"`
	Argv      []string `json:"argv"`
	Dir       string   `json:"dir"`
}

type answer struct {
	Decision string `json:"decision"`
	Reason   string `json:"reason,omitempty"`
	Message  string `json:"message,omitempty"`
}

func main() {
	var q question
	if json.NewDecoder(os.Stdin).Decode(&q) != nil || len(q.Argv) == 0 || json.NewEncoder(os.Stdout).Encode(judge(q)) != nil {
		os.Exit(1)
	}
}

func judge(q question) answer {
	manifest, nameOf, listed := "package.json", npmName, npmDependencies
	if program := filepath.Base(q.Argv[0]); strings.HasPrefix(program, "pip") || program == "uv" {
		manifest, nameOf, listed = "requirements.txt", pipName, pipDependencies
	}
	verdict, wanted := answer{Decision: "allow"}, packagesIn(q.Argv[1:])
	if len(wanted) == 0 {
		return verdict
	}
	var known []string
	for _, dir := range slices.Compact([]string{q.Dir, q.Workspace}) {
		text, _ := os.ReadFile(filepath.Join(dir, manifest)) // With no manifest, every package is new.
		known = append(known, listed(strings.TrimPrefix(string(text), "\ufeff"))...)
	}
	slices.Sort(known)
	for _, spec := range wanted {
		name := nameOf(spec)
		if slices.Contains(known, name) {
			continue
		}
		if at := slices.IndexFunc(known, func(other string) bool { return oneSlipApart(name, other) }); at >= 0 {
			return answer{"deny", name + " looks like a misspelling of " + known[at], "install " + known[at] + ", or ask the user"}
		}
		verdict = answer{"ask", name + " is not in " + manifest, "use what the project already depends on"}
	}
	return verdict
}

// packagesIn lists what follows an installing verb, but for options and local paths.
func packagesIn(args []string) (specs []string) {
	takesValue := strings.Fields("-r --requirement -c --constraint -t --target -i --index-url --registry --prefix --workspace --filter")
	verb := slices.IndexFunc(args, func(arg string) bool { return arg == "install" || arg == "i" || arg == "add" })
	for i := verb + 1; verb >= 0 && i < len(args); i++ {
		if arg := args[i]; arg != "" && !strings.ContainsAny(arg[:1], "-./") && !slices.Contains(takesValue, args[i-1]) {
			specs = append(specs, arg)
		}
	}
	return specs
}

// npmName takes the version off. What has a colon is an alias or a URL, and stays whole.
func npmName(spec string) string {
	if at := strings.LastIndex(spec, "@"); at > 0 && !strings.Contains(spec, ":") {
		return spec[:at]
	}
	return spec
}

func npmDependencies(text string) []string {
	var manifest struct{ Dependencies, DevDependencies map[string]string }
	_ = json.Unmarshal([]byte(text), &manifest) // What cannot be read vouches for nothing.
	return slices.AppendSeq(slices.Collect(maps.Keys(manifest.Dependencies)), maps.Keys(manifest.DevDependencies))
}

// pipName takes the version and extras off, and spells the rest as the index does.
func pipName(spec string) string {
	if end := strings.IndexAny(spec, "=<>!~[; \t\r\n#"); end >= 0 && !strings.Contains(spec, "://") {
		spec = spec[:end]
	}
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(spec), "_", "-"), ".", "-")
}

func pipDependencies(text string) (names []string) {
	for line := range strings.Lines(text) {
		names = append(names, pipName(line))
	}
	return names
}

// oneSlipApart reports whether one letter is added, left out or changed, or two
// are swapped. Short names are that close by chance.
func oneSlipApart(a, b string) bool {
	if min(len(a), len(b)) < 4 {
		return false
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b)) == 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}
