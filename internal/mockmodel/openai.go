package mockmodel

import (
	"bytes"
	"encoding/json"
	"strings"
)

type openAI struct{}

// openAIItem is a tool, a namespace of tools, or an item of the input, which may bring tools too.
type openAIItem struct {
	Type, Name string
	Tools      []openAIItem
	Output     json.RawMessage
}

func toolNames(tools []openAIItem) (names []string) {
	for _, tool := range tools {
		names = append(append(names, tool.Name), toolNames(tool.Tools)...)
	}
	return names
}

func (openAI) read(body []byte) (question, error) {
	var request struct {
		Model  string
		Stream bool
		Tools  []openAIItem
		Input  json.RawMessage
	}
	err := json.Unmarshal(body, &request)
	q := question{model: request.Model, stream: request.Stream, tools: toolNames(request.Tools)}
	var input []openAIItem
	_ = json.Unmarshal(request.Input, &input) // the input may be a plain string
	for _, item := range input {
		q.tools = append(q.tools, toolNames(item.Tools)...)
		if strings.HasSuffix(item.Type, "_call_output") {
			q.results = append(q.results, string(item.Output))
		}
	}
	if !bytes.Contains(body, []byte("exec_command")) { // Codex offers its code mode, with no shell in it, when it asks for a title
		q.tools = nil
	}
	return q, err
}

func openAIOutput(a answer) object {
	item := object{"id": "item_" + a.id, "status": "completed"}
	switch {
	case a.call == nil:
		item["type"], item["role"], item["content"] = "message", "assistant", []object{{"type": "output_text", "text": a.text}}
		return item
	case a.call.args == nil:
		item["type"], item["input"] = "custom_tool_call", a.call.text
	default:
		item["type"], item["arguments"] = "function_call", encode(a.call.args)
	}
	item["call_id"], item["name"] = "call_"+a.id, a.call.tool
	return item
}

func (openAI) whole(a answer) object {
	return object{
		"id": "resp_" + a.id, "object": "response", "model": a.model, "status": "completed", "output": []object{openAIOutput(a)},
		"usage": object{"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens},
	}
}

func (o openAI) events(a answer) []object {
	events := []object{{"type": "response.created", "response": object{"id": "resp_" + a.id, "model": a.model}}}
	if a.call == nil {
		events = append(events, object{"type": "response.output_item.added", "output_index": 0, "item": openAIOutput(answer{id: a.id})})
		for _, piece := range pieces(a.text) {
			events = append(events, object{
				"type": "response.output_text.delta", "item_id": "item_" + a.id, "output_index": 0, "content_index": 0, "delta": piece,
			})
		}
	}
	return append(events,
		object{"type": "response.output_item.done", "output_index": 0, "item": openAIOutput(a)},
		object{"type": "response.completed", "response": o.whole(a)},
	)
}
