// Command sqlguard is a belay plugin that judges psql, mysql and sqlite3 by the
// SQL that they are given, in their arguments or in the files that those name.
// Build it with GOOS=wasip1 GOARCH=wasm.
package main

import (
	"encoding/json"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type question struct {
	Argv []string `json:"argv"`
	Dir  string   `json:"dir"`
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
	verdict := answer{Decision: "allow"}
	for i, arg := range q.Argv[1:] {
		sql := valueOf(arg)
		if strings.HasSuffix(sql, ".sql") || q.Argv[i] == "-f" || q.Argv[i] == "--file" || strings.HasPrefix(arg, "--file=") {
			if !filepath.IsAbs(sql) {
				sql = filepath.Join(q.Dir, sql)
			}
			script, err := os.ReadFile(sql)
			if err != nil {
				verdict = answer{Decision: "ask", Reason: sql + " could not be checked"}
			}
			sql = string(script)
		}
		for words := range statements(sql) {
			switch verb := words[0]; {
			case verb == "DROP" || verb == "TRUNCATE":
				return answer{"deny", verb + " destroys data that no rollback restores", "write a migration for the user to run"}
			case verb == "ALTER" && slices.Contains(words, "DROP"):
				verdict = answer{"ask", "ALTER drops a part of a table", "write a migration for the user to run"}
			case (verb == "DELETE" || verb == "UPDATE") && !slices.Contains(words, "WHERE"):
				verdict = answer{"ask", verb + " without WHERE changes every row", "add a WHERE clause"}
			}
		}
	}
	return verdict
}

// valueOf takes off the option that a value is attached to: --command=TEXT, -cTEXT, or sqlite3's .read FILE.
func valueOf(arg string) string {
	if name, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(name, "--") && !strings.ContainsAny(name, " \n") {
		return value
	}
	for _, option := range []string{"-c", "-e", "-f", ".read ", "source "} {
		if value, ok := strings.CutPrefix(arg, option); ok {
			return value
		}
	}
	return arg
}

// statements yields each statement's words in upper case, without comments and quoted text.
func statements(sql string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		var words []string
		for rest := strings.ToUpper(sql); rest != ""; {
			word := rest[:len(rest)-len(strings.TrimLeftFunc(rest, inWord))]
			switch {
			case word != "":
				words, rest = append(words, word), rest[len(word):]
			case rest[0] == '\'' || rest[0] == '"' || rest[0] == '`':
				_, rest, _ = strings.Cut(rest[1:], rest[:1])
			case strings.HasPrefix(rest, "--"):
				_, rest, _ = strings.Cut(rest, "\n")
			case strings.HasPrefix(rest, "/*"):
				_, rest, _ = strings.Cut(rest[2:], "*/")
			case rest[0] == ';' && len(words) > 0:
				if !yield(words) {
					return
				}
				words = words[:0]
			default:
				rest = rest[1:]
			}
		}
		if len(words) > 0 {
			yield(words)
		}
	}
}

func inWord(c rune) bool { return c == '_' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' }
