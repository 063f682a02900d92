// Package mockmodel plays a scripted turn as a model server, for tests with real agents.
//
// Start at [New], and serve the result with httptest. It speaks Anthropic's
// Messages, OpenAI's Responses and Gemini's generateContent, streamed or not.
// It keeps no place in the script: the number of tool results in a request
// says which call comes next, so retries and side requests do no harm.
package mockmodel

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// The usage that every answer reports.
const (
	InputTokens  = 100
	OutputTokens = 20
)

// Request is one request for a completion.
type Request struct {
	Path   string
	Header http.Header
	Body   string
	// Results are the tool results in it, oldest first, each as JSON.
	Results []string
}

// Model is the server.
type Model struct {
	steps []Step
	final string

	mu       sync.Mutex
	requests []Request
}

// New returns a model that takes the steps with the agent's own tools, and then
// says final. A request that offers no shell tool gets final at once.
func New(final string, steps ...Step) *Model { return &Model{steps: steps, final: final} }

// Requests returns those received so far.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// object is JSON to be written.
type object map[string]any

// question is what a request says, in any format.
type question struct {
	model   string
	stream  bool
	tools   []string
	results []string
}

// answer is a tool call, or text if there is none.
type answer struct {
	id, model string
	call      *call
	text      string
}

// format is one wire format.
type format interface {
	read(body []byte) (question, error)
	whole(answer) object
	events(answer) []object
}

func formatOf(path string) format {
	switch {
	case strings.HasSuffix(path, "/messages"):
		return anthropic{}
	case strings.HasSuffix(path, "/responses"):
		return openAI{}
	case strings.HasSuffix(path, ":generateContent"):
		return gemini{}
	case strings.HasSuffix(path, ":streamGenerateContent"):
		return gemini{stream: true}
	}
	return nil
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	wire := formatOf(r.URL.Path)
	switch {
	case r.Header.Get("Upgrade") != "": // Codex falls back from a WebSocket on this status alone
		http.Error(w, "{}", http.StatusUpgradeRequired)
		return
	case wire == nil || r.Method != http.MethodPost:
		http.Error(w, "{}", http.StatusNotFound)
		return
	}
	body, err := io.ReadAll(r.Body)
	var q question
	if err == nil {
		q, err = wire.read(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	m.mu.Lock()
	m.requests = append(m.requests, Request{r.URL.Path, r.Header.Clone(), string(body), q.results})
	a := answer{id: fmt.Sprint(len(m.requests)), model: q.model, text: m.final}
	m.mu.Unlock()
	if calls := callsFor(q.tools, m.steps); len(q.results) < len(calls) {
		a.call = &calls[len(q.results)]
	}
	if !q.stream {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, encode(wire.whole(a)))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range wire.events(a) {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
		_ = http.NewResponseController(w).Flush() // a client that has gone needs no more
	}
}

func encode(o object) string {
	data, err := json.Marshal(o)
	if err != nil {
		panic(err) // objects hold only strings, numbers and more objects
	}
	return string(data)
}

// pieces cuts text as a model streams it.
func pieces(text string) []string {
	var all []string
	for piece := range slices.Chunk([]rune(text), 12) {
		all = append(all, string(piece))
	}
	return all
}
