package yamlfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	maxDepth = 32
	// maxNodes counts an alias at its full size, so that aliases of aliases
	// cannot multiply without end.
	maxNodes = 200_000

	quoteHint = `check the indentation (spaces, not tabs), and put values that hold * { } [ ] : # ! or @ in "quotes"`
)

type kind int

const (
	null kind = iota
	scalar
	list
	mapping
)

// node is a value with aliases and merges resolved. Scalars keep their text, so
// that the field alone decides what 010 or no means.
type node struct {
	kind  kind
	line  int
	text  string
	items []*node
	keys  []*node // of a mapping, one for each item
	size  int
}

func (n *node) fail(hint, format string, args ...any) error {
	return &Error{Line: n.line, Cause: fmt.Sprintf(format, args...), Hint: hint}
}

func parse(data []byte) (root *node, err error) {
	text, err := Text(data)
	if err != nil {
		return nil, err
	}
	defer func() {
		if recover() != nil {
			err = &Error{Cause: "the file is not valid YAML", Hint: quoteHint}
		}
	}()
	tokens := lexer.Tokenize(text + "\n")
	if err := checkTokens(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0)
	if fault, ok := errors.AsType[yaml.Error](err); ok && fault.GetToken() != nil {
		return nil, &Error{Line: fault.GetToken().Position.Line, Cause: fault.GetMessage(), Hint: quoteHint}
	} else if err != nil {
		return nil, &Error{Cause: err.Error(), Hint: quoteHint}
	}
	root = &node{line: 1}
	for _, doc := range file.Docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); directive || doc.Body == nil {
			continue
		}
		body, err := anchors{}.convert(doc.Body)
		if err != nil {
			return nil, err
		}
		if root.kind != null {
			return nil, body.fail("remove the --- line above it", "a second document starts here")
		}
		root = body
	}
	return root, nil
}

// checkTokens runs before the parser, which drops some tags and slows down with depth.
func checkTokens(tokens token.Tokens) error {
	depth, dashes := 0, 0
	for _, t := range tokens {
		if t.Type == token.TagType {
			return &Error{Line: t.Position.Line, Cause: fmt.Sprintf("YAML reads %s as a tag", t.Value), Hint: quoteHint}
		}
		dashes++
		if t.Type != token.SequenceEntryType || t.Prev == nil || t.Prev.Position.Line != t.Position.Line {
			dashes = 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			depth++
		case token.SequenceEndType, token.MappingEndType:
			depth--
		default:
		}
		if depth+dashes > maxDepth {
			return &Error{Line: t.Position.Line, Cause: fmt.Sprintf("values nest deeper than %d", maxDepth), Hint: "close the brackets"}
		}
	}
	return nil
}

type anchors map[string]*node

func (a anchors) convert(from ast.Node) (*node, error) {
	n := &node{kind: scalar, line: from.GetToken().Position.Line, size: 1}
	switch from := from.(type) {
	case *ast.NullNode:
		n.kind = null
		if from.Token.Value == "~" {
			n.kind, n.text = scalar, "~"
		}
	case *ast.StringNode:
		n.text = from.Value
	case *ast.LiteralNode:
		n.text = strings.TrimSuffix(from.Value.Value, "\n")
	case *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode, *ast.InfinityNode, *ast.NanNode, *ast.MergeKeyNode:
		n.text = from.GetToken().Value
	case *ast.AnchorNode:
		value, err := a.convert(from.Value)
		a[from.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		if a[name] == nil {
			return nil, n.fail(fmt.Sprintf("write %q, in quotes", "*"+name), "YAML reads *%s as an alias", name)
		}
		return a[name], nil
	case *ast.SequenceNode:
		n.kind = list
		for _, each := range from.Values {
			item, err := a.convert(each)
			if err != nil {
				return nil, err
			}
			n.items, n.size = append(n.items, item), n.size+item.size
		}
	case *ast.MappingNode:
		if err := a.fill(n, from.Values); err != nil {
			return nil, err
		}
	default:
		return nil, n.fail(quoteHint, "%q has a meaning in YAML that is not supported here", from.GetToken().Value)
	}
	if n.size > maxNodes {
		return nil, n.fail("use fewer aliases", "the file holds more than %d values", maxNodes)
	}
	return n, nil
}

func (a anchors) fill(n *node, pairs []*ast.MappingValueNode) error {
	n.kind = mapping
	var merged []*node
	for _, pair := range pairs {
		key, err := a.convert(pair.Key)
		if err != nil {
			return err
		}
		value, err := a.convert(pair.Value)
		if err != nil {
			return err
		}
		n.size += value.size
		if pair.Key.IsMergeKey() {
			merged = append(merged, value.asList()...)
			continue
		}
		n.keys, n.items = append(n.keys, key), append(n.items, value)
	}
	for _, from := range merged {
		if from.kind != mapping {
			return from.fail("", "<< needs a mapping")
		}
		for i, key := range from.keys {
			if !slices.ContainsFunc(n.keys, func(k *node) bool { return k.text == key.text }) {
				n.keys, n.items = append(n.keys, key), append(n.items, from.items[i])
			}
		}
	}
	return nil
}

// asList takes one value for a list of one.
func (n *node) asList() []*node {
	if n.kind == list {
		return n.items
	}
	return []*node{n}
}
