package jsontree

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestTree(t *testing.T) {
	root, err := Parse([]byte(` {"a": [1, {"b": "x\ny"}], "c": {}} `))
	if err != nil {
		t.Fatal(err)
	}
	b := root.Get("a").Items()[1].Get("b")
	if !b.Is("x\ny") || b.Path() != "a[1].b" || root.Get("a").Items()[0].Int() != 1 || root.Get("no").Get("more").Text() != nil {
		t.Errorf("b is %q at %s", b.Text(), b.Path())
	}
	var leaves []string
	for leaf := range root.Leaves(map[*Node]bool{b.Parent: true}) {
		leaves = append(leaves, string(leaf.Raw))
	}
	if want := []string{`"a"`, "1", `"c"`, "{}"}; !slices.Equal(leaves, want) {
		t.Errorf("leaves are %v", leaves)
	}
}

func TestRefusals(t *testing.T) {
	for _, text := range []string{"", "{", `{"a":1,}`, `[1}`, `{"a":1,"\u0061":2}`, "1 2", strings.Repeat("[", 300) + strings.Repeat("]", 300)} {
		if _, err := Parse([]byte(text)); err == nil {
			t.Errorf("%.20q was read", text)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"a": [1.5, null, {"b": "\ud800x"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := Parse(data)
		if err != nil {
			return
		}
		for leaf := range root.Leaves(nil) {
			if !json.Valid(leaf.Raw) || !bytes.HasPrefix(data[leaf.Start:], leaf.Raw) {
				t.Fatalf("%q has the leaf %q at %d", data, leaf.Raw, leaf.Start)
			}
		}
	})
}
