// Package wire knows the providers' formats: Anthropic Messages, OpenAI Chat
// Completions and Responses, and Gemini. Start with Identify and Reply.
package wire

import (
	"bytes"
	"net/http"
	"strings"

	"belay/supervisor/model/jsontree"
)

// API is a wire format.
type API string

// The formats. A request in none of them is still scanned.
const (
	Messages  API = "anthropic-messages"
	Chat      API = "openai-chat"
	Responses API = "openai-responses"
	Gemini    API = "gemini"
	Other     API = "other"
)

// bytesPerToken is the usual rule of thumb for English and code.
const bytesPerToken = 4

// Request is what the proxy needs to know of a request.
type Request struct {
	API API
	// Generates says that a model will answer, and so use tokens.
	Generates bool
	Model     string
	// Tokens is an estimate of the input, without images and other files.
	Tokens      int64
	OffersTools bool
	// Prompt is the user's words, if the conversation ends with them. Turns counts its messages.
	Prompt string
	Turns  int

	ToolResults []*jsontree.Node
	// Sealed values must reach the provider as they are: the Signed blocks, and encoded data.
	Sealed map[*jsontree.Node]bool
	Signed []*jsontree.Node
}

// Identify tells the format by path and headers.
func Identify(method, path string, header http.Header) Request {
	path = strings.TrimSuffix(path, "/")
	resource, verb, _ := strings.Cut(path[strings.LastIndexByte(path, '/')+1:], ":")
	r := Request{API: Other, Generates: method == http.MethodPost}
	switch {
	case resource == "messages", resource == "batches" && strings.HasSuffix(path, "/messages/batches"):
		r.API = Messages
	case resource == "completions":
		r.API = Chat
	case resource == "responses", strings.HasSuffix(path, "/responses/compact"):
		r.API = Responses
	case verb == "generateContent", verb == "streamGenerateContent":
		r.API = Gemini
	case header.Get("Anthropic-Version") != "":
		r.API, r.Generates = Messages, false
	case header.Get("X-Goog-Api-Key") != "", verb != "":
		r.API, r.Generates = Gemini, false
	default:
		r.Generates = false
	}
	if verb != "" && strings.Contains(path, "/models/") {
		r.Model = resource
	}
	return r
}

// Read takes in the request's body, which may be nil.
func (r *Request) Read(root *jsontree.Node) {
	if root == nil {
		return
	}
	if r.Model == "" {
		r.Model = strings.TrimPrefix(string(root.Get("model").Text()), "models/")
	}
	r.Sealed = map[*jsontree.Node]bool{}
	r.survey(root, false)
	r.Tokens /= bytesPerToken
	// A Google login's API wraps Gemini's request.
	if inner := root.Get("request"); r.API == Gemini && inner != nil {
		root = inner
	}
	conversation := root.Get("messages", "input", "contents")
	r.OffersTools, r.Turns = len(root.Get("tools").Items()) > 0, len(conversation.Items())
	for _, item := range conversation.Items() {
		r.OffersTools = r.OffersTools || len(item.Get("tools").Items()) > 0
	}
	r.Prompt = lastPrompt(conversation)
}

// survey walks the body. Inside a tool's arguments or result, names mean what
// the tool meant by them, so nothing there can pass for a signed block.
func (r *Request) survey(n *jsontree.Node, inTool bool) {
	if len(n.Children) == 0 {
		if r.Sealed[n] || isDataURL(n.Text()) {
			r.Sealed[n] = true
		} else {
			r.Tokens += int64(len(n.Raw))
		}
		return
	}
	kind := n.Get("type")
	if data := n.Get("data"); isBase64(data.Text()) && (kind.Is("base64") || n.Name.Is("inlineData", "inline_data", "input_audio")) {
		r.Sealed[data] = true
	}
	if !inTool {
		r.sealSigned(n, kind)
		if inTool = isToolResult(n, kind); inTool {
			r.ToolResults = append(r.ToolResults, n)
		}
	}
	for _, child := range n.Children {
		r.survey(child, inTool || child.Name.Is("args") || child.Name.Is("input") && kind != nil)
	}
}

func (r *Request) sealSigned(n, kind *jsontree.Node) {
	var signature *jsontree.Node
	switch {
	case kind.Is("redacted_thinking", "reasoning.encrypted"):
		signature = n.Get("data")
	case kind.Is("thinking", "reasoning.text"):
		signature = n.Get("signature")
	case n.Parent != nil && !isToolResult(n, kind):
		signature = n.Get("encrypted_content", "thoughtSignature", "thought_signature")
	}
	if len(signature.Text()) > 0 {
		r.Sealed[n], r.Sealed[signature] = true, true
		r.Signed = append(r.Signed, n)
	}
}

func isToolResult(n, kind *jsontree.Node) bool {
	return bytes.HasSuffix(kind.Text(), []byte("tool_result")) || bytes.HasSuffix(kind.Text(), []byte("_call_output")) ||
		n.Get("role").Is("tool", "function") || n.Name.Is("functionResponse", "function_response")
}

func isDataURL(text []byte) bool {
	if !bytes.HasPrefix(text, []byte("data:")) {
		return false
	}
	kind, data, ok := bytes.Cut(text, []byte(";base64,"))
	return ok && len(kind) < 100 && isBase64(data)
}

// isBase64 wants more than a key's length, so that a key cannot pass for an image.
func isBase64(text []byte) bool {
	for _, c := range text {
		if c|0x20-'a' >= 26 && c-'0' >= 10 && c != '+' && c != '/' && c != '=' {
			return false
		}
	}
	return len(text) >= 64
}

// lastPrompt is the text of the last message, if that is the user's.
func lastPrompt(conversation *jsontree.Node) string {
	if conversation.IsString() {
		return ownWords(conversation.Text())
	}
	items := conversation.Items()
	for len(items) > 0 && items[len(items)-1].Get("role").Is("system", "developer") {
		items = items[:len(items)-1]
	}
	if len(items) == 0 || !items[len(items)-1].Get("role").Is("user") {
		return ""
	}
	content := items[len(items)-1].Get("content", "parts")
	prompt := ownWords(content.Text())
	for _, part := range content.Items() {
		if words := ownWords(part.Get("text").Text()); words != "" {
			prompt = words
		}
	}
	return prompt
}

// ownWords leaves out the tagged blocks that agents put before a prompt, such as <system-reminder>.
func ownWords(text []byte) string {
	for {
		text = bytes.TrimSpace(text)
		tag, _, _ := bytes.Cut(text[:min(len(text), 64)], []byte(">"))
		if !bytes.HasPrefix(tag, []byte("<")) || !bytes.ContainsAny(tag, "-_") {
			return string(text)
		}
		_, rest, closed := bytes.Cut(text, []byte("</"+string(tag[1:])+">"))
		if !closed {
			return string(text)
		}
		text = rest
	}
}
