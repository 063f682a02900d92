package dlp

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"sync"

	"belay/assets"
	"belay/policy"
)

// maxWithheld bounds the literal values, since each costs a pass over the text.
const maxWithheld = 1000

var maskTable = sync.OnceValue(func() *table { return newTable(assets.MaskPatterns) })

// withheld is the whole process's, so that its last error message is masked like its first event.
var withheld struct {
	sync.Mutex
	values [][]byte
}

// Withhold makes known the value of a secret that belay keeps from the agent.
// Only a long and random one counts, so that "postgres" stays a word. Of a URL,
// the password counts.
func Withhold(value string) {
	if strings.Contains(value, "://") {
		findURLPasswords([]byte(value), func(start, end int) { Withhold(value[start:end]) })
		return
	}
	isPath := strings.HasPrefix(value, "/") && strings.Count(value, "/") > 1 && strings.ContainsAny(value, ".-_") || strings.Contains(value, "=/")
	if isPath || strings.ContainsAny(value, " \n") || !looksRandom([]byte(value)) {
		return
	}
	withheld.Lock()
	defer withheld.Unlock()
	known := slices.ContainsFunc(withheld.values, func(v []byte) bool { return string(v) == value })
	if !known && len(withheld.values) < maxWithheld {
		withheld.values = append(withheld.values, []byte(value))
	}
}

// WithholdVariables makes known the values of these variables of belay's own environment.
func WithholdVariables(names []string) {
	for _, name := range names {
		Withhold(os.Getenv(name))
	}
}

// WithholdFile makes known the values in a file of NAME=value lines.
func WithholdFile(content []byte) {
	for line := range bytes.Lines(content) {
		name, value, ok := strings.Cut(strings.TrimSpace(string(line)), "=")
		if value = strings.TrimSpace(value); !ok || value == "" || isPublicName(name) {
			continue
		}
		if quote := value[:1]; quote == `"` || quote == "'" {
			value, _, _ = strings.Cut(value[1:], quote)
		} else {
			value = strings.Fields(value)[0]
		}
		Withhold(value)
	}
}

// isPublicName knows the variables whose random values belong in code too.
func isPublicName(name string) bool {
	name = strings.ToUpper(strings.TrimSpace(name))
	return strings.Contains(name, "PUBLIC") || strings.Contains(name, "PUBLISHABLE") || strings.HasSuffix(name, "_ID") || strings.HasSuffix(name, "_SHA")
}

func withheldValues() [][]byte {
	withheld.Lock()
	defer withheld.Unlock()
	return slices.Clip(withheld.values)
}

// Mask hides the secrets in text that belay itself prints or stores. Beyond
// what DLP redacts by default, it hides whatever follows "Bearer", "token=" and their like.
func Mask(text string) string {
	if len(text) < len("token=x") {
		return text
	}
	masked, _ := Masker().Redact([]byte(text))
	return string(masked)
}

// Masker is the scanner behind Mask.
func Masker() Scanner { return Scanner{withheld: withheldValues(), masks: true} }

// Strictly returns a scanner that masks, and also hides what these rules hide.
func Strictly(rules policy.DLP) Scanner {
	s := Masker()
	s.rules = policy.DLP{Patterns: rules.Patterns, Actions: map[string]policy.Action{}}
	for dataType, action := range rules.Actions {
		if action == policy.ActionRedact || action == policy.ActionBlock {
			s.rules.Actions[dataType] = action
		}
	}
	return s
}
