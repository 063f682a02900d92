package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"io"

	"belay/supervisor/model/jsontree"
	"belay/supervisor/model/usage"
)

// maxCount keeps a wild figure from an upstream from overflowing a total.
const maxCount = 1 << 40

// Reply is what a response has said of itself.
type Reply struct {
	Model  string
	Tokens usage.Tokens
	// events and size stand in for the output where no count comes.
	events, size int64
}

// Read takes in a stream of events or one JSON value, of which no line or
// value may be longer than limit. It calls counted at each new count.
func (r *Reply) Read(from io.Reader, limit int, counted func(Reply)) {
	buffered := bufio.NewReader(from)
	if first, _ := buffered.Peek(1); len(first) == 1 && (first[0] == '{' || first[0] == '[') {
		body, _ := io.ReadAll(io.LimitReader(buffered, int64(limit)))
		r.size = int64(len(body))
		r.take(body, counted)
		return
	}
	lines := bufio.NewScanner(buffered)
	lines.Buffer(nil, limit)
	for lines.Scan() {
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			r.events++
			r.take(data, counted)
		}
	}
}

func (r *Reply) take(data []byte, counted func(Reply)) {
	if !bytes.Contains(data, []byte(`"usage`)) {
		return
	}
	root, err := jsontree.Parse(data)
	if err != nil {
		return
	}
	values := []*jsontree.Node{root}
	if root.Raw[0] == '[' {
		values = root.Items()
	}
	for _, value := range values {
		for _, holder := range []*jsontree.Node{value, value.Get("message", "response")} {
			if counts := holder.Get("usage", "usageMetadata"); len(counts.Items()) > 0 {
				r.Model = cmp.Or(string(holder.Get("model", "modelVersion").Text()), r.Model)
				r.count(counts)
				counted(*r)
			}
		}
	}
}

// count reads one report. Each is a running total, and may leave out what an earlier one gave.
func (r *Reply) count(counts *jsontree.Node) {
	get := func(from *jsontree.Node, names ...string) int64 {
		return min(max(from.Get(names...).Int(), 0), maxCount)
	}
	t := usage.Tokens{
		Input:  get(counts, "input_tokens", "prompt_tokens", "promptTokenCount") + get(counts, "toolUsePromptTokenCount"),
		Output: get(counts, "output_tokens", "completion_tokens", "candidatesTokenCount") + get(counts, "thoughtsTokenCount"),
	}
	// OpenAI and Gemini count cached tokens within the input, and Anthropic beside it.
	details := counts.Get("input_tokens_details", "prompt_tokens_details")
	t.CacheRead, t.CacheWrite = get(details, "cached_tokens")+get(counts, "cachedContentTokenCount"), get(details, "cache_write_tokens")
	t.Input = max(t.Input-t.CacheRead-t.CacheWrite, 0)
	t.CacheRead, t.CacheWrite = cmp.Or(t.CacheRead, get(counts, "cache_read_input_tokens")), cmp.Or(t.CacheWrite, get(counts, "cache_creation_input_tokens"))
	if t.Input+t.CacheRead+t.CacheWrite == 0 {
		t.Input = r.Tokens.Input
	}
	r.Tokens = usage.Tokens{
		Input: t.Input, Output: cmp.Or(t.Output, r.Tokens.Output),
		CacheRead: cmp.Or(t.CacheRead, r.Tokens.CacheRead), CacheWrite: cmp.Or(t.CacheWrite, r.Tokens.CacheWrite),
	}
}

// Estimate is for a reply that gave no count, as a cancelled stream may not.
func (r Reply) Estimate(request Request) usage.Tokens {
	return usage.Tokens{Input: max(request.Tokens, 1), Output: r.events + r.size/bytesPerToken}
}
