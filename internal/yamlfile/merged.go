package yamlfile

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// File is a decoded file and its name.
type File[T any] struct {
	Name  string
	Value *T
}

type origin struct {
	name  string
	value reflect.Value
}

// Merged writes files as one, with the source of each value in a comment. A
// setting comes from the first file that has it. Lists of mappings are joined in
// order, and so are those tagged `merge:"all"`. Keys in skip are left out.
func Merged[T any](files []File[T], skip ...string) string {
	origins := make([]origin, len(files))
	for i, file := range files {
		origins[i] = origin{file.Name, reflect.ValueOf(file.Value).Elem()}
	}
	var out strings.Builder
	mergeStruct(&out, reflect.TypeFor[T](), origins, "", skip)
	return out.String()
}

func mergeStruct(out *strings.Builder, t reflect.Type, origins []origin, indent string, skip []string) {
	for _, f := range shapeOf(t).fields {
		var set []origin
		for _, o := range origins {
			if v := o.value.FieldByIndex(f.index); !v.IsZero() {
				set = append(set, origin{o.name, reflect.Indirect(v)})
			}
		}
		if len(set) > 0 && !slices.Contains(skip, f.key) {
			mergeField(out, f, set, indent)
		}
	}
}

func mergeField(out *strings.Builder, f field, set []origin, indent string) {
	switch t := set[0].value.Type(); {
	case isMapping(t):
		fmt.Fprintf(out, "%s%s:\n", indent, f.key)
		mergeStruct(out, t, set, indent+"  ", nil)
	case t.Kind() == reflect.Map:
		fmt.Fprintf(out, "%s%s:\n", indent, f.key)
		seen := map[string]bool{}
		for _, o := range set {
			for _, key := range sortedKeys(o.value) {
				if name := flow(key); !seen[name] {
					seen[name] = true
					fmt.Fprintf(out, "%s  %s: %s  # %s\n", indent, name, flow(o.value.MapIndex(key)), o.name)
				}
			}
		}
	case t.Kind() == reflect.Slice && (f.adds || isMapping(t.Elem())):
		fmt.Fprintf(out, "%s%s:\n", indent, f.key)
		for _, o := range set {
			for _, item := range o.value.Seq2() {
				mergeItem(out, o.name, item, indent+"  ")
			}
		}
	default:
		fmt.Fprintf(out, "%s%s: %s  # %s\n", indent, f.key, flow(set[0].value), set[0].name)
	}
}

func mergeItem(out *strings.Builder, name string, item reflect.Value, indent string) {
	if !isMapping(item.Type()) {
		fmt.Fprintf(out, "%s- %s  # %s\n", indent, flow(item), name)
		return
	}
	if lines := shapeOf(item.Type()).lines; len(lines) > 0 {
		name += ":" + strconv.FormatInt(item.FieldByIndex(lines[0]).Int(), 10)
	}
	fmt.Fprintf(out, "%s# %s\n%s- %s\n", indent, name, indent, strings.Join(pairsOf(item), "\n"+indent+"  "))
}

func isMapping(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func sortedKeys(m reflect.Value) []reflect.Value {
	return slices.SortedFunc(slices.Values(m.MapKeys()), func(a, b reflect.Value) int { return strings.Compare(flow(a), flow(b)) })
}

func pairsOf(v reflect.Value) []string {
	var pairs []string
	for _, f := range shapeOf(v.Type()).fields {
		if value := v.FieldByIndex(f.index); !value.IsZero() {
			pairs = append(pairs, f.key+": "+flow(value))
		}
	}
	return pairs
}

// flow writes a value on one line.
func flow(v reflect.Value) string {
	var parts []string
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Slice:
		for _, item := range v.Seq2() {
			parts = append(parts, flow(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case v.Kind() == reflect.Map:
		for _, key := range sortedKeys(v) {
			parts = append(parts, flow(key)+": "+flow(v.MapIndex(key)))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case isMapping(v.Type()):
		return "{" + strings.Join(pairsOf(v), ", ") + "}"
	default:
		return Quote(fmt.Sprint(v.Interface()))
	}
}

// Quote writes text so that it reads back the same, in quotes only where it must.
func Quote(text string) string {
	plain := text != "" && text[0] != '-' && !strings.EqualFold(text, "null") && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_-./", r)
	})
	if plain {
		return text
	}
	return strconv.Quote(text)
}
