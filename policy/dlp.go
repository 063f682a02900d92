package policy

import "regexp"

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
