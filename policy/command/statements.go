package command

import (
	"cmp"
	"slices"
	"strings"
)

// checkStatements reads what a database client is told: its options' values,
// its operands, the files that it is to run, and its input.
func (j *judgement) checkStatements(b *builtin, c *call) (hazard, bool) {
	args := c.arguments()
	texts := []string{j.contents(c.input, c.scope)}
	if !c.inText {
		words := args.words(0)
		if b.Statement != "" {
			// redis-cli's operands are one statement.
			words = []string{strings.Join(words, " ")}
		}
		texts = slices.Concat(texts, args.values("--command"), words)
		for _, file := range args.values("--file") {
			texts = append(texts, j.contents(j.open(absolute(file, c.dir)), c.scope))
		}
	}
	for _, text := range texts {
		var found string
		if b.Statement == "" {
			// Whether a backslash escapes a quote depends on the server: read it both ways.
			found = cmp.Or(destructiveSQL(text), destructiveSQL(strings.NewReplacer(`\\`, `\\`, `\'`, "").Replace(text)))
		} else if match := b.statement().FindStringSubmatch(withoutStrings(text)); match != nil {
			found = match[1]
		}
		if found != "" {
			return hazard{detail: found, mild: j.throwAway(c)}, true
		}
	}
	return hazard{}, false
}

// throwAway reports whether an embedded database lives in memory or in a temporary file.
func (j *judgement) throwAway(c *call) bool {
	if !c.tool.Files {
		return false
	}
	words := c.arguments().words(0)
	return len(words) == 0 || words[0] == ":memory:" || j.temporary(absolute(words[0], c.dir))
}

// withoutStrings empties the quoted strings of a script, so that data is not read as a command.
func withoutStrings(text string) string {
	var kept strings.Builder
	for i := 0; i < len(text); i++ {
		kept.WriteByte(text[i])
		if c := text[i]; c == '\'' || c == '"' {
			i = closing(text, i+1, string(c)) - 1
			kept.WriteByte(c)
		}
	}
	return kept.String()
}

// closing returns the offset just past the next mark, or the text's end.
func closing(text string, from int, mark string) int {
	if at := strings.Index(text[from:], mark); at >= 0 {
		return from + at + len(mark)
	}
	return len(text)
}

// destructiveSQL returns the kind of the first statement that destroys data, such as DROP TABLE.
func destructiveSQL(text string) string {
	var words []string
	for i := 0; i <= len(text); {
		word, next := ";", i+1
		if i < len(text) {
			word, next = sqlToken(text, i)
		}
		if i = next; word == ";" {
			if found := destructiveStatement(words); found != "" {
				return found
			}
			words = words[:0]
		} else if word != "" {
			words = append(words, word)
		}
	}
	return ""
}

// sqlToken reads one token: a word in upper case, a mark, ? for what is quoted, or nothing for a blank or a comment.
func sqlToken(text string, at int) (token string, next int) {
	switch rest, c := text[at:], text[at]; {
	case strings.HasPrefix(rest, "--"):
		return "", closing(text, at, "\n")
	case strings.HasPrefix(rest, "/*!"):
		// MySQL runs what such a comment holds.
		return "", len(text) - len(strings.TrimLeft(rest[3:], "0123456789"))
	case strings.HasPrefix(rest, "/*"):
		return "", closing(text, at+2, "*/")
	case c == '\\' || c == '.' && (at == 0 || text[at-1] == '\n'):
		// A client's own command, such as \c or .mode, ends with its line.
		return ";", closing(text, at, "\n")
	case c == '\'' || c == '"' || c == '`':
		return "?", closing(text, at+1, string(c))
	case c == ' ' || c == '\t' || c == '\n' || c == '\r':
		return "", at + 1
	}
	next = at
	for next < len(text) && (text[next] == '_' || text[next] >= 0x80 || text[next]|0x20 >= 'a' && text[next]|0x20 <= 'z' || text[next] >= '0' && text[next] <= '9') {
		next++
	}
	next = max(next, at+1)
	return strings.ToUpper(text[at:next]), next
}

func destructiveStatement(words []string) string {
	// Pass over what can stand before a statement: a CTE, EXPLAIN ANALYZE, the opening of a block.
	if len(words) > 0 && (slices.Contains([]string{"WITH", "DO", "BEGIN", "IF"}, words[0]) || words[0] == "EXPLAIN" && slices.Contains(words, "ANALYZE")) {
		at := slices.IndexFunc(words, func(w string) bool { return w == "DELETE" || w == "UPDATE" || w == "DROP" || w == "TRUNCATE" })
		if at < 0 || words[at] == "UPDATE" && !slices.Contains(words[at:], "SET") || words[at-1] == "DO" {
			return ""
		}
		words = words[at:]
	}
	if len(words) < 2 {
		return ""
	}
	switch verb := words[0]; verb {
	case "DROP":
		if slices.Contains([]string{"TABLE", "DATABASE", "SCHEMA", "KEYSPACE", "TABLESPACE", "OWNED", "USER", "ROLE"}, words[1]) ||
			// These hold no rows, and IF EXISTS is how a script begins to make one afresh.
			slices.Contains([]string{"INDEX", "VIEW", "SEQUENCE", "FUNCTION", "PROCEDURE", "TRIGGER"}, words[1]) && !slices.Contains(words, "EXISTS") {
			return "DROP " + words[1]
		}
		if words[len(words)-1] == "CASCADE" {
			return "DROP with CASCADE"
		}
	case "TRUNCATE":
		return verb
	case "DELETE", "UPDATE":
		if everyRow(words) {
			return verb + " of every row"
		}
	case "ALTER":
		at := slices.Index(words, "DROP")
		if words[1] == "TABLE" && at > 0 && at+1 < len(words) &&
			!slices.Contains([]string{"CONSTRAINT", "INDEX", "KEY", "FOREIGN", "PRIMARY", "DEFAULT", "NOT", "CHECK", "IDENTITY", "EXPRESSION"}, words[at+1]) {
			return "ALTER TABLE with DROP"
		}
	}
	return ""
}

// everyRow reports whether a statement has no WHERE of its own, or one that is always true.
func everyRow(words []string) bool {
	depth := 0
	for i, word := range words {
		switch {
		case word == "(":
			depth++
		case word == ")":
			if depth--; depth < 0 {
				return true
			}
		case word == "WHERE" && depth == 0:
			condition := strings.Join(words[i+1:min(len(words), i+6)], "")
			return condition == "1" || condition == "TRUE" || condition == "1=1"
		}
	}
	return true
}
