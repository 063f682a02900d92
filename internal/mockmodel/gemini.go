package mockmodel

import "encoding/json"

// gemini says in the path, not the body, whether to stream.
type gemini struct{ stream bool }

func (g gemini) read(body []byte) (question, error) {
	var request struct {
		Tools    []struct{ FunctionDeclarations []struct{ Name string } }
		Contents []struct {
			Parts []struct{ FunctionResponse json.RawMessage }
		}
	}
	err := json.Unmarshal(body, &request)
	q := question{stream: g.stream}
	for _, tool := range request.Tools {
		for _, function := range tool.FunctionDeclarations {
			q.tools = append(q.tools, function.Name)
		}
	}
	for _, content := range request.Contents {
		for _, part := range content.Parts {
			if part.FunctionResponse != nil {
				q.results = append(q.results, string(part.FunctionResponse))
			}
		}
	}
	return q, err
}

func geminiCandidate(part object) object {
	return object{"index": 0, "content": object{"role": "model", "parts": []object{part}}}
}

func (gemini) whole(a answer) object {
	candidate := geminiCandidate(object{"text": a.text})
	if a.call != nil {
		candidate = geminiCandidate(object{"functionCall": object{"name": a.call.tool, "args": a.call.args}})
	}
	candidate["finishReason"] = "STOP"
	return object{
		"candidates":    []object{candidate},
		"usageMetadata": object{"promptTokenCount": InputTokens, "candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens},
	}
}

func (g gemini) events(a answer) (events []object) {
	if all := pieces(a.text); a.call == nil && len(all) > 0 {
		for _, piece := range all[:len(all)-1] {
			events = append(events, object{"candidates": []object{geminiCandidate(object{"text": piece})}})
		}
		a.text = all[len(all)-1]
	}
	return append(events, g.whole(a))
}
