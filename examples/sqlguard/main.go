// Command sqlguard is a belay plugin that judges psql, mysql and sqlite3 by the
// SQL that they are given, in their arguments or in the files that those name.
// Build it with GOOS=wasip1 GOARCH=wasm.
package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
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
	// An option may have its value attached: --command=TEXT, -cTEXT, or sqlite3's .read FILE.
	option := regexp.MustCompile(`^(--[a-z-]+=|-[cef]|\.read )`)
	for i, arg := range q.Argv[1:] {
		sql := option.ReplaceAllString(arg, "")
		if strings.HasSuffix(sql, ".sql") || q.Argv[i] == "-f" || q.Argv[i] == "--file" {
			if !filepath.IsAbs(sql) {
				sql = filepath.Join(q.Dir, sql)
			}
			script, err := os.ReadFile(sql)
			if err != nil {
				verdict = answer{Decision: "ask", Reason: sql + " could not be checked"}
			}
			sql = string(script)
		}
		for _, words := range statements(sql) {
			switch verb := words[0]; {
			case verb == "DROP" || verb == "TRUNCATE":
				return answer{"deny", verb + " destroys data that no rollback restores", "write a migration for the user to run"}
			case (verb == "DELETE" || verb == "UPDATE") && !slices.Contains(words, "WHERE"):
				verdict = answer{"ask", verb + " without WHERE changes every row", "add a WHERE clause"}
			}
		}
	}
	return verdict
}

// statements splits SQL into its statements' words, without comments and quoted text.
func statements(sql string) (all [][]string) {
	noise := regexp.MustCompile(`(?s)'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/`)
	for statement := range strings.SplitSeq(noise.ReplaceAllString(sql, " "), ";") {
		words := strings.FieldsFunc(strings.ToUpper(statement), func(c rune) bool { return c != '_' && (c < 'A' || c > 'Z') })
		if len(words) > 0 {
			all = append(all, words)
		}
	}
	return all
}
