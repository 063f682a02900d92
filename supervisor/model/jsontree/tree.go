// Package jsontree reads JSON into a tree that remembers where each value lies,
// so that single values can be replaced and every other byte kept. Start with Parse.
package jsontree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits on a document.
const (
	MaxDepth  = 200
	MaxValues = 1_000_000
)

// Node is one value. Its methods take a nil Node for a value that is absent.
type Node struct {
	// Raw is the value as written, and Start its offset in the document.
	Raw   []byte
	Start int
	// Name is a member's name in its object.
	Name     *Node
	Parent   *Node
	Children []*Node
	index    int
	text     []byte
}

type parser struct {
	data    []byte
	decoder *jsontext.Decoder
	values  int
}

// Parse reads one value. It refuses repeated names, which two readers may take differently.
func Parse(data []byte) (*Node, error) {
	p := parser{data: data, decoder: jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true))}
	root, err := p.value(0)
	if err != nil {
		return nil, err
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the JSON value")
	}
	return root, nil
}

func (p *parser) value(depth int) (*Node, error) {
	if p.values++; depth > MaxDepth || p.values > MaxValues {
		return nil, fmt.Errorf("JSON may be %d levels deep and hold %d values at most", MaxDepth, MaxValues)
	}
	n := &Node{}
	if kind := p.decoder.PeekKind(); kind == '{' || kind == '[' {
		if err := p.members(n, kind == '{', depth); err != nil {
			return nil, err
		}
	} else {
		raw, err := p.decoder.ReadValue()
		if err != nil {
			return nil, p.malformed()
		}
		n.Start = int(p.decoder.InputOffset()) - len(raw)
	}
	n.Raw = p.data[n.Start:p.decoder.InputOffset()]
	return n, nil
}

func (p *parser) members(n *Node, named bool, depth int) (err error) {
	if _, err := p.decoder.ReadToken(); err != nil {
		return p.malformed()
	}
	n.Start = int(p.decoder.InputOffset()) - 1
	for kind := p.decoder.PeekKind(); kind != '}' && kind != ']'; kind = p.decoder.PeekKind() {
		var name *Node
		if named {
			if name, err = p.value(depth + 1); err != nil {
				return err
			}
		}
		child, err := p.value(depth + 1)
		if err != nil {
			return err
		}
		child.Name, child.Parent, child.index = name, n, len(n.Children)
		n.Children = append(n.Children, child)
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return p.malformed()
	}
	return nil
}

// malformed quotes nothing of the document, which may hold secrets.
func (p *parser) malformed() error {
	return fmt.Errorf("JSON is malformed or repeats a name after byte %d", p.decoder.InputOffset())
}

// IsString reports whether the value is a string.
func (n *Node) IsString() bool { return n != nil && n.Raw[0] == '"' }

// Text is a string's content, and nil for any other value.
func (n *Node) Text() []byte {
	if !n.IsString() {
		return nil
	}
	if n.text == nil {
		n.text = n.Raw[1 : len(n.Raw)-1]
		if bytes.IndexByte(n.text, '\\') >= 0 {
			n.text, _ = jsontext.AppendUnquote(make([]byte, 0, len(n.Raw)), n.Raw)
		}
	}
	return n.text
}

// Is reports whether the value is one of those strings.
func (n *Node) Is(texts ...string) bool {
	return n.IsString() && slices.ContainsFunc(texts, func(text string) bool { return string(n.Text()) == text })
}

// Int is a whole number's value, and 0 for any other value.
func (n *Node) Int() int64 {
	if n == nil {
		return 0
	}
	i, err := strconv.ParseInt(string(n.Raw), 10, 64)
	if err != nil {
		return 0
	}
	return i
}

// Get returns the member that has one of those names.
func (n *Node) Get(names ...string) *Node {
	for _, child := range n.Items() {
		if child.Name.Is(names...) {
			return child
		}
	}
	return nil
}

// Items are the values in an array or an object.
func (n *Node) Items() []*Node {
	if n == nil {
		return nil
	}
	return n.Children
}

// Leaves yields the names and values that hold no others, in the document's
// order, each with the value that it belongs to. It passes over what skip holds.
func (n *Node) Leaves(skip map[*Node]bool) iter.Seq2[*Node, *Node] {
	return func(yield func(leaf, owner *Node) bool) { n.leaves(skip, yield) }
}

func (n *Node) leaves(skip map[*Node]bool, yield func(leaf, owner *Node) bool) bool {
	if len(n.Children) == 0 {
		return yield(n, n)
	}
	for _, child := range n.Children {
		if skip[child] {
			continue
		}
		if child.Name != nil && !yield(child.Name, n) || !child.leaves(skip, yield) {
			return false
		}
	}
	return true
}

// Path is where the value stands, as in messages[2].content.
func (n *Node) Path() string {
	switch {
	case n.Parent == nil:
		return ""
	case n.Name == nil:
		return fmt.Sprintf("%s[%d]", n.Parent.Path(), n.index)
	case n.Parent.Parent == nil:
		return string(n.Name.Text())
	default:
		return n.Parent.Path() + "." + string(n.Name.Text())
	}
}

// Quote is text as a JSON string.
func Quote(text []byte) []byte {
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(text)+len(text)/8+2), text)
	return quoted
}

// Valid reports whether data is a JSON object or array.
func Valid(data []byte) bool {
	data = bytes.TrimSpace(data)
	return len(data) > 0 && (data[0] == '{' || data[0] == '[') && jsontext.Value(data).IsValid(jsontext.AllowInvalidUTF8(true))
}
