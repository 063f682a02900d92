package policy

import (
	"encoding/json"
	"fmt"
	"strconv"

	"belay/internal/posix"
	"belay/internal/yamlfile"
)

// Version is the format of a policy file.
const Version = 1

// document is one policy file as it is written.
type document struct {
	Version      int      `yaml:"version" doc:"The format of this file: 1."`
	Extends      []string `yaml:"extends" doc:"Built-in profiles or files whose rules follow this file's own. Left out, the policy starts from nothing."`
	Trust        *float64 `yaml:"trust" doc:"A score from 0 to 1 that picks a ring: trusted from 0.80, standard from 0.60, restricted below."`
	Envelope     []string `yaml:"envelope" merge:"all" doc:"Globs that every write must also match."`
	EnvelopeFile string   `yaml:"envelope_file" doc:"A file that lists envelope globs, one a line."`

	Files             []fileSpec      `yaml:"files" doc:"Rules for files. The first that matches wins, and no match denies."`
	Commands          []commandSpec   `yaml:"commands" doc:"Rules for programs, judged at each exec."`
	DangerousCommands dangerousSpec   `yaml:"dangerous_commands" doc:"How the built-in command rules decide."`
	Network           []networkSpec   `yaml:"network" doc:"Rules for connections, by host and port."`
	Gateway           gatewaySpec     `yaml:"gateway" doc:"Settings of the way out: private addresses and rate limits."`
	Models            modelsSpec      `yaml:"models" doc:"Limits and settings of the model proxy."`
	DLP               dlpSpec         `yaml:"dlp" doc:"What the model proxy keeps out of requests."`
	Sockets           []socketSpec    `yaml:"sockets" doc:"Rules for the host's unix sockets."`
	Signals           []signalSpec    `yaml:"signals" doc:"Rules for signals between processes."`
	MCP               []mcpSpec       `yaml:"mcp" doc:"Rules for MCP tools, by server and name."`
	MCPServers        []mcpServerSpec `yaml:"mcp_servers" doc:"Pinning, rate limits and the size of results, by MCP server."`
	Plugins           []pluginSpec    `yaml:"plugins" doc:"Rules that hand their verdict to a WASM module."`
	Subagents         subagentsSpec   `yaml:"subagents" doc:"Whether the run may start sub-agents, and how many."`
	Clipboard         Decision        `yaml:"clipboard" enum:"allow,audit,ask,deny" doc:"What happens when a program writes to the clipboard."`
	Environment       environmentSpec `yaml:"environment" doc:"Which variables enter the sandbox."`
	Limits            Limits          `yaml:"limits" doc:"What the run may use."`
	Options           optionsSpec     `yaml:"options" doc:"Settings of the run."`
}

// ruleSpec holds the keys that rules of every kind have.
type ruleSpec struct {
	Line    int    `yaml:",line"`
	Name    string `yaml:"name" doc:"The rule's name in events and errors."`
	Factor  Factor `yaml:"factor" enum:"confirm,math,totp,webauthn" doc:"The least proof that approves a question or overrides a denial."`
	Reason  string `yaml:"reason" doc:"Why the act is risky."`
	Message string `yaml:"message" doc:"What to do instead."`
	Quiet   bool   `yaml:"quiet" doc:"Log it, and keep it out of the feed."`
}

// decidedSpec is a rule with one of the four decisions.
type decidedSpec struct {
	ruleSpec `yaml:",inline"`
	Decision Decision `yaml:"decision" enum:"allow,audit,ask,deny" doc:"What happens to a request that matches."`
}

// layer is a document and where it came from.
type layer struct {
	document
	// file is a path, or the name of a built-in.
	file    string
	from    source
	data    []byte
	builtin bool
	// agent marks the rules that the agent needs in order to run at all.
	agent   bool
	demands []Demand
}

func (l *layer) decode() error {
	if err := yamlfile.Decode(l.file, l.data, &l.document); err != nil {
		return err
	}
	if l.Version != 0 && l.Version != Version {
		return l.fail(0, fmt.Sprintf("write version: %d, or upgrade belay", Version), "version %d is not one that this belay reads", l.Version)
	}
	if l.Trust != nil && (*l.Trust < 0 || *l.Trust > 1) {
		return l.fail(l.lineOf("trust"), "write a score such as 0.75", "trust is %v, and must lie between 0 and 1", *l.Trust)
	}
	return nil
}

func (l *layer) fail(line int, hint, format string, args ...any) error {
	return &yamlfile.Error{File: l.file, Line: line, Cause: fmt.Sprintf(format, args...), Hint: hint}
}

// blame places an error at a line of the layer.
func (l *layer) blame(line int, err error) error { return fmt.Errorf("%s: %w", l.source(line), err) }

func (l *layer) source(line int) string { return l.file + ":" + strconv.Itoa(line) }

// lineOf is the line of a top-level key.
func (l *layer) lineOf(key string) int { return yamlfile.LineOf(l.data, key) }

// verdict is what a rule says when it matches. A rule with no name goes by its place.
func (l *layer) verdict(s decidedSpec) (Verdict, error) {
	v := Verdict{
		Decision: s.Decision, Rule: s.Name, Source: l.source(s.Line),
		Reason: s.Reason, Instead: s.Message, Factor: s.Factor, Quiet: s.Quiet,
	}
	l.needs(v.Factor, v.Source)
	if v.Rule == "" {
		v.Rule = posix.Base(v.Source)
	}
	if v.Decision == "" {
		return v, l.fail(s.Line, "add decision: allow, audit, ask or deny", "the rule has no decision")
	}
	return v, nil
}

// Schema is the JSON Schema of a policy file.
func Schema() ([]byte, error) {
	return json.MarshalIndent(yamlfile.SchemaFor[document]("belay policy"), "", "  ")
}
