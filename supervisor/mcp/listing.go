package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/mcp/pins"
	"belay/supervisor/model/jsontree"
	"belay/supervisor/rpc"
)

// listing returns a page of tools without those that are denied or have changed.
func (s *Session) listing(m rpc.Message) ([]byte, error) {
	tools := m.Result.Get("tools")
	if tools == nil || tools.Raw[0] != '[' || rpc.Exact(m.Result, "tools") != nil {
		return nil, errors.New("its listing has no one list of tools")
	}
	rules, _ := s.Rules(s.name)
	changed, err := s.checkPins(tools.Items(), rules.Pinning)
	if err != nil {
		return nil, err
	}
	var shown [][]byte
	for i, tool := range tools.Items() {
		name := string(tool.Get("name").Text())
		if _, differs := changed[i]; differs && rules.Pinning == policy.PinBlock || s.Judge(s.request(name)).Decision == policy.Deny {
			continue
		}
		s.flagInjection(tool, name, "description")
		switch {
		case rules.MaxResult == 0:
			shown = append(shown, tool.Raw)
		case name != readOnTool:
			// Clients refuse a result that does not fit this schema, as a cut one cannot.
			shown = append(shown, without(tool, "outputSchema"))
		}
	}
	if rules.MaxResult == 0 && len(shown) == len(tools.Items()) {
		return m.Raw, nil
	}
	if rules.MaxResult > 0 && !m.Result.Get("nextCursor").IsString() {
		shown = append(shown, []byte(readOnDefinition))
	}
	return m.With(tools, fmt.Appendf(nil, "[%s]", bytes.Join(shown, []byte(",")))), nil
}

func without(object *jsontree.Node, name string) []byte {
	var members [][]byte
	for _, member := range object.Items() {
		if !member.Name.Is(name) {
			members = append(members, slices.Concat(member.Name.Raw, []byte(":"), member.Raw))
		}
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
}

// checkPins returns the pins of the tools that have changed, by their place in the listing.
func (s *Session) checkPins(tools []*jsontree.Node, pinning policy.Pinning) (map[int]pins.Pin, error) {
	listing := make([]pins.Listed, len(tools))
	for i, tool := range tools {
		name := tool.Get("name").Text()
		definition, err := pins.Define(tool.Raw)
		if err != nil || len(name) == 0 || len(name) > maxToolName || rpc.Exact(tool, "name") != nil {
			return nil, fmt.Errorf("tool %d of its listing needs one name of up to %d bytes, and text that is valid Unicode", i+1, maxToolName)
		}
		listing[i] = pins.Listed{Tool: string(name), Definition: definition}
	}
	if pinning == policy.PinOff {
		return nil, nil
	}
	changed, err := s.Pins.See(s.name, listing, pinning == policy.PinAllow)
	if err != nil {
		return nil, err
	}
	for i := range listing {
		if pin, differs := changed[i]; differs && s.isNews(string(pinning)+pin.Hash+pin.Changed.Hash) {
			s.Emit(changeEvent(pin, pinning, s.pid))
		}
	}
	return changed, nil
}

func changeEvent(pin pins.Pin, pinning policy.Pinning, pid int) event.Event {
	e := event.Event{
		Kind: event.KindPolicy, Op: "pin", PID: pid, Rule: pinRule,
		Target: fmt.Sprintf("the tool %s/%s has changed", pin.Server, pin.Tool), Detail: event.Shorten(strings.Join(pin.Diff(), " "), maxDetail),
		Instead: policy.Command{Argv: []string{"belay", "mcp", "pins", "trust", "--server", pin.Server, "--tool", pin.Tool, "--hash", pin.Changed.Short()}}.String() + " accepts it",
	}
	if pinning == policy.PinBlock {
		e.Target, e.Decision, e.Fixed = e.Target+", and is blocked", policy.Deny, true
	}
	if pinning == policy.PinAllow {
		e.Decision, e.Quiet, e.Instead = policy.Allow, true, ""
	}
	return e
}
