package acp

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"belay/supervisor/acp/deputy"
	"belay/supervisor/event"
	"belay/supervisor/model/jsontree"
	"belay/supervisor/rpc"
)

const (
	// maxScreens is how many terminals can be shown, released ones too.
	maxScreens = 128
	// maxFollowed bounds the content of a tool call that is sent again as its terminal changes.
	maxFollowed = 256 << 10
)

// screens puts text in the place of the deputy's terminals, which a tool call
// may embed and the editor does not know. Its lock is held while a message goes
// out, so that no older content follows a newer.
type screens struct {
	mu  sync.Mutex
	all []*screen
}

type screen struct {
	id, text string
	// content is that of the tool call which embeds it, if one does.
	call    callKey
	content *jsontree.Node
}

func (s *screens) find(id string) *screen {
	if i := slices.IndexFunc(s.all, func(each *screen) bool { return each.id == id }); i >= 0 {
		return s.all[i]
	}
	s.all = append(s.all[max(0, len(s.all)+1-maxScreens):], &screen{id: id})
	return s.all[len(s.all)-1]
}

func terminalIn(item *jsontree.Node) (id string, ok bool) {
	id = string(item.Get("terminalId").Text())
	return id, item.Get("type").Is("terminal") && strings.HasPrefix(id, deputy.TerminalPrefix) && len(id) < maxKey
}

// render shows each terminal once, however often it is named.
func (s *screens) render(content *jsontree.Node) (items []json.RawMessage) {
	shown := map[string]bool{}
	for _, item := range content.Items() {
		if id, ok := terminalIn(item); !ok {
			items = append(items, item.Raw)
		} else if !shown[id] && len(shown) < maxScreens {
			shown[id], items = true, append(items, verbatim(s.find(id).text))
		}
	}
	return items
}

// sendWithScreens passes on a message that holds the fields of a tool call.
func (r *relay) sendWithScreens(m rpc.Message, fields *jsontree.Node) {
	s, key, content := &r.screens, keyOf(m.Params, fields), fields.Get("content")
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, each := range s.all {
		if each.call == key && content != nil && string(content.Raw) != "null" {
			each.content = nil
		}
	}
	embeds := false
	var kept *jsontree.Node
	for _, item := range content.Items() {
		id, ok := terminalIn(item)
		if !ok {
			continue
		}
		if !embeds && len(content.Raw)+len(key.session)+len(key.id) <= maxFollowed {
			kept, _ = jsontree.Parse(slices.Clone(content.Raw))
		}
		if embeds = true; kept != nil {
			each := s.find(id)
			each.call, each.content = key, kept
		}
	}
	if embeds {
		r.Editor.Send(m.With(content, rpc.Encode(s.render(content))))
	} else {
		r.Editor.Send(m.Raw)
	}
}

// show takes a terminal's latest output from the deputy.
func (r *relay) show(params *jsontree.Node) {
	var latest deputy.Screen
	if params == nil || len(params.Raw) > 8*deputy.MaxShown || json.Unmarshal(params.Raw, &latest) != nil {
		return
	}
	s := &r.screens
	s.mu.Lock()
	defer s.mu.Unlock()
	each := s.find(latest.Terminal)
	each.text = ansi.Strip(latest.Text)
	switch exit := latest.Exit; {
	case exit == nil:
	case exit.Signal != nil:
		each.text += fmt.Sprintf("\n[ended by %s]", *exit.Signal)
	case exit.Code != nil && *exit.Code != 0:
		each.text += fmt.Sprintf("\n[exit status %d]", *exit.Code)
	}
	if each.content != nil {
		r.sendUpdate(each.call.session, callFields{Update: "tool_call_update", ID: each.call.id, Content: s.render(each.content)})
	}
}

type (
	callFields struct {
		Update  string            `json:"sessionUpdate,omitempty"`
		ID      string            `json:"toolCallId"`
		Title   string            `json:"title,omitempty"`
		Kind    string            `json:"kind,omitempty"`
		Status  string            `json:"status,omitempty"`
		Content []json.RawMessage `json:"content,omitempty"`
	}
	updateParams struct {
		Session string     `json:"sessionId"`
		Update  callFields `json:"update"`
	}
)

func (r *relay) sendUpdate(session string, fields callFields) {
	r.Editor.Send(rpc.Notification(methodUpdate, updateParams{session, fields}))
}

// fence is a run of backticks that the text does not hold. Editors render Markdown, and would fetch its images.
func fence(text string, least int) string {
	longest, run := 0, 0
	for _, b := range []byte(text) {
		if run++; b != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	return strings.Repeat("`", max(least, longest+1))
}

// inline is a line of text that Markdown shows as it is.
func inline(text string) string {
	marks := fence(text, 1)
	return marks + " " + event.Printable(text) + " " + marks
}

// verbatim is an item of a tool call's content that shows text as it is.
func verbatim(text string) json.RawMessage {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, event.Printable(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}
	text = strings.Join(lines, "\n")
	marks := fence(text, 3)
	return fmt.Appendf(nil, `{"type":"content","content":{"type":"text","text":%s}}`, rpc.Encode(marks+"\n"+text+"\n"+marks))
}
