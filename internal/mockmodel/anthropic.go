package mockmodel

import "encoding/json"

type anthropic struct{}

func (anthropic) read(body []byte) (question, error) {
	var request struct {
		Model    string
		Stream   bool
		Tools    []struct{ Name string }
		Messages []struct{ Content json.RawMessage }
	}
	err := json.Unmarshal(body, &request)
	q := question{model: request.Model, stream: request.Stream}
	for _, tool := range request.Tools {
		q.tools = append(q.tools, tool.Name)
	}
	for _, message := range request.Messages {
		var blocks []struct {
			Type    string
			Content json.RawMessage
		}
		_ = json.Unmarshal(message.Content, &blocks) // content may be a plain string
		for _, block := range blocks {
			if block.Type == "tool_result" {
				q.results = append(q.results, string(block.Content))
			}
		}
	}
	return q, err
}

func anthropicMessage(a answer, outputTokens int, content ...object) object {
	return object{
		"type": "message", "id": "msg_" + a.id, "role": "assistant", "model": a.model, "content": append([]object{}, content...),
		"usage": object{"input_tokens": InputTokens, "output_tokens": outputTokens},
	}
}

func anthropicBlock(a answer) (block object, stopReason string) {
	if a.call == nil {
		return object{"type": "text", "text": a.text}, "end_turn"
	}
	return object{"type": "tool_use", "id": "toolu_" + a.id, "name": a.call.tool, "input": a.call.args}, "tool_use"
}

func (anthropic) whole(a answer) object {
	block, stopReason := anthropicBlock(a)
	message := anthropicMessage(a, OutputTokens, block)
	message["stop_reason"] = stopReason
	return message
}

func (anthropic) events(a answer) []object {
	block, stopReason := anthropicBlock(a)
	kind, key, text := "text_delta", "text", a.text
	if a.call == nil {
		block["text"] = ""
	} else {
		kind, key, text, block["input"] = "input_json_delta", "partial_json", encode(a.call.args), object{}
	}
	events := []object{
		{"type": "message_start", "message": anthropicMessage(a, 1)},
		{"type": "content_block_start", "index": 0, "content_block": block},
	}
	for _, piece := range pieces(text) {
		events = append(events, object{"type": "content_block_delta", "index": 0, "delta": object{"type": kind, key: piece}})
	}
	return append(events,
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": stopReason}, "usage": object{"output_tokens": OutputTokens}},
		object{"type": "message_stop"},
	)
}
