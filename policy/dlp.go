package policy

import (
	"regexp"
	"slices"
	"strings"

	"belay/internal/yamlfile"
)

// Action is what DLP does with one type of data.
type Action string

// The actions.
const (
	ActionOff    Action = "off"
	ActionAudit  Action = "audit"
	ActionRedact Action = "redact"
	ActionBlock  Action = "block"
)

// The built-in types of data.
const (
	DataAPIKey      = "api_key"
	DataPrivateKey  = "private_key"
	DataURLPassword = "url_password"
	DataWithheld    = "withheld_secret"
	DataCard        = "credit_card"
	DataSSN         = "ssn"
	DataEmail       = "email"
	DataPhone       = "phone"
)

// DLP says what to look for in what goes to a model. The zero value holds the defaults.
type DLP struct {
	// Actions departs from the defaults, by built-in type or pattern name.
	Actions  map[string]Action
	Patterns []DataPattern
}

// DataPattern is a type of data that the user defines.
type DataPattern struct {
	Name   string
	Regexp *regexp.Regexp
}

// Action is what to do with one type of data.
func (d DLP) Action(dataType string) Action {
	if action, ok := d.Actions[dataType]; ok {
		return action
	}
	if dataType == DataEmail || dataType == DataPhone {
		return ActionAudit
	}
	return ActionRedact
}

type dlpSpec struct {
	Line     int               `yaml:",line"`
	Actions  map[string]Action `yaml:"actions" enum:"redact,block,audit,off" doc:"What to do with each built-in type: api_key, private_key, url_password, withheld_secret, credit_card, ssn, email, phone."`
	Patterns []dataPatternSpec `yaml:"patterns" doc:"Types of your own."`
}

type dataPatternSpec struct {
	Line   int    `yaml:",line"`
	Name   string `yaml:"name" doc:"The type's name, as in [REDACTED:name]."`
	Regex  string `yaml:"regex" doc:"What a value looks like, in RE2 syntax."`
	Action Action `yaml:"action" enum:"redact,block,audit,off" doc:"Left out, redact."`
}

// DLP says what to look for in what goes to a model.
func (p *Policy) DLP() DLP { return p.dlp }

// compileDLP takes each type's action from the first layer that has it.
func (p *Policy) compileDLP(*scope) error {
	builtIn := []string{DataAPIKey, DataPrivateKey, DataURLPassword, DataWithheld, DataCard, DataSSN, DataEmail, DataPhone}
	p.dlp.Actions = map[string]Action{}
	set := func(name string, action Action) {
		if _, ok := p.dlp.Actions[name]; !ok && action != "" {
			p.dlp.Actions[name] = action
		}
	}
	for _, l := range p.layers {
		for key, action := range l.DLP.Actions {
			name := strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(key))
			if !slices.Contains(builtIn, name) {
				return l.fail(l.DLP.Line, yamlfile.Suggest(name, builtIn), "there is no type of data called %q", key)
			}
			set(name, action)
		}
		for _, spec := range l.DLP.Patterns {
			if spec.Name == "" || strings.Trim(strings.ToLower(spec.Name), "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" || slices.Contains(builtIn, spec.Name) {
				return l.fail(spec.Line, "use letters, digits, _ and -, and no built-in type's name", "%q cannot name a pattern", spec.Name)
			}
			compiled, err := regexp.Compile(spec.Regex)
			if err != nil {
				return l.fail(spec.Line, "write it in RE2 syntax, in single quotes", "regex: %v", err)
			}
			if compiled.MatchString("") {
				return l.fail(spec.Line, "give a regex that needs at least one character", "the pattern %q matches empty text", spec.Name)
			}
			set(spec.Name, spec.Action)
			p.dlp.Patterns = append(p.dlp.Patterns, DataPattern{spec.Name, compiled})
		}
	}
	return nil
}
