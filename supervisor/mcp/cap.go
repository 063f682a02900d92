package mcp

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"belay/supervisor/event"
	"belay/supervisor/model/jsontree"
	"belay/supervisor/rpc"
)

// readOnTool is belay's own, and is listed only where results are capped. To
// call the server's tool again for the rest would repeat whatever it does.
const (
	readOnTool       = "belay_read_on"
	readOnDefinition = `{"name":"` + readOnTool + `","description":"Gives the next part of a result that was cut for its size.",` +
		`"inputSchema":{"type":"object","properties":{"result":{"type":"integer"},"offset":{"type":"integer"}},"required":["result","offset"]},` +
		`"annotations":{"readOnlyHint":true}}`
)

// Bounds on the results that are kept for each server.
const (
	maxCutResults = 16
	maxCutBytes   = 2 * rpc.MaxMessage
)

// cutResults are the texts of the latest results that were cut. They are numbered from 1.
type cutResults struct {
	texts         []string
	dropped, size int
}

func (c *cutResults) add(text string) (number int) {
	c.texts, c.size = append(c.texts, text), c.size+len(text)
	for len(c.texts) > maxCutResults || c.size > maxCutBytes {
		c.size -= len(c.texts[0])
		c.texts, c.dropped = slices.Delete(c.texts, 0, 1), c.dropped+1
	}
	return c.dropped + len(c.texts)
}

type (
	toolResult struct {
		Content []textBlock `json:"content"`
		IsError bool        `json:"isError"`
		// Type is for the revisions of the protocol that have results of other types.
		Type string `json:"resultType"`
	}
	textBlock struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
)

func textResult(isError bool, texts ...string) toolResult {
	result := toolResult{IsError: isError, Type: "complete"}
	for _, text := range texts {
		result.Content = append(result.Content, textBlock{"text", text})
	}
	return result
}

// capped returns a tool's result whole, or as much of its text as the policy allows.
func (s *Session) capped(m rpc.Message, p *pending) []byte {
	rules, _ := s.Rules(s.name)
	limit := int(rules.MaxResult)
	content, structured := m.Result.Get("content"), m.Result.Get("structuredContent")
	if limit == 0 || content == nil && structured == nil || len(m.Result.Raw) <= limit || p.method != methodCall && p.method != "tasks/result" {
		return m.Raw
	}
	var texts []string
	for _, block := range content.Items() {
		if text := block.Get("text"); text.IsString() {
			texts = append(texts, string(text.Text()))
		} else if text := block.Get("resource").Get("text"); text.IsString() {
			texts = append(texts, string(text.Text()))
		} else {
			texts = append(texts, fmt.Sprintf("[belay left out %d bytes of %s]", len(block.Raw), event.Shorten(string(block.Get("type").Text()), maxName)))
		}
	}
	if texts == nil && structured != nil {
		texts = []string{string(structured.Raw)}
	}
	text := strings.Join(texts, "\n")
	s.mu.Lock()
	number := s.cut.add(text)
	s.mu.Unlock()
	s.Emit(event.Event{
		Kind: event.KindLimit, Op: "mcp-result", PID: s.pid, Rule: "mcp-result",
		Target: fmt.Sprintf("a result of %s/%s was cut from %d bytes to %s", s.name, p.subject, len(m.Result.Raw), rules.MaxResult),
	})
	failed := m.Result.Get("isError")
	return m.With(m.Result, rpc.Encode(textResult(failed != nil && string(failed.Raw) == "true", page(text, number, 0, limit)...)))
}

// page is a part of a text that ends with a whole character, and a notice if there is more.
func page(text string, number, from, limit int) []string {
	to := from + limit
	if to >= len(text) {
		return []string{text[from:]}
	}
	for whole := to - utf8.UTFMax; to > whole && !utf8.RuneStart(text[to]); {
		to--
	}
	return []string{text[from:to], fmt.Sprintf(
		`[belay: this result was cut at byte %d of %d. To read on, call this server's tool %s with {"result": %d, "offset": %d}, or ask for less.]`,
		to, len(text), readOnTool, number, to)}
}

func (s *server) readOn(arguments *jsontree.Node, limit int) toolResult {
	number, from := int(arguments.Get("result").Int()), int(arguments.Get("offset").Int())
	s.mu.Lock()
	defer s.mu.Unlock()
	if number <= s.cut.dropped || number > s.cut.dropped+len(s.cut.texts) {
		return textResult(true, fmt.Sprintf("belay: result %d is not among those kept; call its tool again", number))
	}
	text := s.cut.texts[number-s.cut.dropped-1]
	if from < 0 || from > len(text) {
		return textResult(true, fmt.Sprintf("belay: offset must lie between 0 and %d", len(text)))
	}
	return textResult(false, page(text, number, from, limit)...)
}
