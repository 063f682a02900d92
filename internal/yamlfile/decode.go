package yamlfile

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// field is one key of a struct.
type field struct {
	key   string
	index []int
	enum  []string
	doc   string
	// adds says that the lists of several files are joined.
	adds bool
}

// shape is how a struct appears in a file.
type shape struct {
	fields []field
	keys   []string
	lines  [][]int
}

var shapes sync.Map

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		if s, ok := known.(*shape); ok {
			return s
		}
	}
	s := &shape{}
	s.add(t, nil)
	shapes.Store(t, s)
	return s
}

func (s *shape) add(t reflect.Type, parent []int) {
	for i := range t.NumField() {
		f := t.Field(i)
		index := append(slices.Clone(parent), i)
		key, option, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		switch {
		case option == "inline":
			s.add(f.Type, index)
		case option == "line":
			s.lines = append(s.lines, index)
		case key != "" && key != "-":
			enum := strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' })
			s.fields, s.keys = append(s.fields, field{key, index, enum, f.Tag.Get("doc"), f.Tag.Get("merge") == "all"}), append(s.keys, key)
		}
	}
}

func decode(n *node, v reflect.Value, f field) error {
	if n.kind == null {
		return nil
	}
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = v.Elem()
	}
	parser, parses := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr())
	switch {
	case parses && n.kind == scalar:
		if err := parser.UnmarshalText([]byte(strings.TrimSpace(n.text))); err != nil {
			cause, hint, _ := strings.Cut(err.Error(), "\nhint: ")
			return n.fail(hint, "%s: %s", f.key, cause)
		}
		return nil
	case v.Kind() == reflect.Slice:
		return decodeList(n, v, f)
	case v.Kind() == reflect.Struct || v.Kind() == reflect.Map:
		if n.kind != mapping {
			return n.fail("write key: value, with a space after the colon", "%s needs keys with values", f.key)
		}
		if v.Kind() == reflect.Map {
			return decodeMap(n, v, f)
		}
		return decodeStruct(n, v)
	case n.kind != scalar:
		return n.fail(quoteHint, "%s needs a single value", f.key)
	default:
		return decodeScalar(n, v, f)
	}
}

func decodeList(n *node, v reflect.Value, f field) error {
	items := n.asList()
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if item.kind == null {
			return item.fail("fill it in, or remove it", "%s has an empty entry", f.key)
		}
		if err := decode(item, v.Index(i), f); err != nil {
			return err
		}
	}
	return nil
}

func decodeMap(n *node, v reflect.Value, f field) error {
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for i, key := range n.keys {
		name, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := decode(key, name, field{key: f.key}); err != nil {
			return err
		}
		if err := decode(n.items[i], value, field{key: key.text, enum: f.enum}); err != nil {
			return err
		}
		v.SetMapIndex(name, value)
	}
	return nil
}

func decodeStruct(n *node, v reflect.Value) error {
	s := shapeOf(v.Type())
	for _, index := range s.lines {
		v.FieldByIndex(index).SetInt(int64(n.line))
	}
	seen := make([]bool, len(s.fields))
	for i, key := range n.keys {
		at := findWord(s.keys, key.text)
		if at < 0 {
			return key.fail(Suggest(key.text, s.keys), "unknown key %q", key.text)
		}
		if seen[at] {
			return key.fail("join the two", "the key %q appears twice", s.keys[at])
		}
		seen[at] = true
		f := s.fields[at]
		value := v.FieldByIndex(f.index)
		// A list that is written and left blank is empty, not missing.
		if n.items[i].kind == null && value.Kind() == reflect.Slice {
			value.Set(reflect.MakeSlice(value.Type(), 0, 0))
		}
		if err := decode(n.items[i], value, f); err != nil {
			return err
		}
	}
	return nil
}

func decodeScalar(n *node, v reflect.Value, f field) error {
	text := strings.TrimSpace(n.text)
	switch {
	case len(f.enum) > 0:
		at := findWord(f.enum, text)
		if at < 0 {
			return n.fail(Suggest(text, f.enum), "%s cannot be %q", f.key, text)
		}
		v.SetString(f.enum[at])
	case v.Kind() == reflect.String:
		v.SetString(n.text)
	case v.Kind() == reflect.Bool:
		at := findWord([]string{"false", "true", "no", "yes", "off", "on"}, text)
		if at < 0 {
			return n.fail("write true or false", "%s cannot be %q", f.key, text)
		}
		v.SetBool(at%2 == 1)
	case v.Type() == reflect.TypeFor[time.Duration]():
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil || d < 0 {
			return n.fail("write a number and a unit, such as 90s, 10m or 2h", "%s: %q is not a length of time", f.key, text)
		}
		v.SetInt(int64(d))
	default:
		return decodeNumber(n, text, v, f)
	}
	return nil
}

func decodeNumber(n *node, text string, v reflect.Value, f field) error {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
		return n.fail("write digits, with a point for a fraction", "%s: %q is not a number", f.key, text)
	}
	whole := x == math.Trunc(x) && math.Abs(x) < 1<<53
	switch {
	case v.CanFloat():
		v.SetFloat(x)
	case v.CanInt() && whole && !v.OverflowInt(int64(x)):
		v.SetInt(int64(x))
	case v.CanUint() && whole && x >= 0 && !v.OverflowUint(uint64(x)):
		v.SetUint(uint64(x))
	default:
		return n.fail("", "%s: %s is not a whole number in range", f.key, text)
	}
	return nil
}

// findWord looks a keyword up whatever its letter case, and whether its words
// are joined by _, - or nothing.
func findWord(words []string, word string) int {
	if at := slices.Index(words, word); at >= 0 {
		return at
	}
	word = bare(word)
	return slices.IndexFunc(words, func(known string) bool { return bare(known) == word })
}

func bare(word string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(strings.TrimSpace(word), "_", ""), "-", ""))
}

// Suggest is the hint for a word that is not among the known ones.
func Suggest(word string, known []string) string {
	if len(known) == 0 {
		return "remove it"
	}
	word = bare(word[:min(len(word), 64)])
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(word, bare(a)) - distance(word, bare(b)) })
	return fmt.Sprintf("did you mean %q? the choices are %s", nearest, strings.Join(known, ", "))
}

// distance counts the edits from a to b. A change costs as much as a removal and
// an insertion, so that a shortened word is nearest to its full form.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			best := max(row[j], row[j+1])
			if a[i] == b[j] {
				best = diagonal + 1
			}
			diagonal, row[j+1] = row[j+1], best
		}
	}
	return len(a) + len(b) - 2*row[len(b)]
}
