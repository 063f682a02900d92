package syntax

import "testing"

func TestClasses(t *testing.T) {
	for _, c := range []struct{ path, text, want string }{
		{"a.go", `func f() { x.type = "\"//" + 1 } // if`, `kkkk.n..............ssssss...1...ccccc`},
		{"a.go", "`a\n\\` nil", "sssss.111"},
		{"a.rs", `fn f<'a>(c: &'a u8) { '\''; 'é' }`, `kk..............11....ssss..ssss..`},
		{"a.py", "'''a\n#''' #b\nif", "sssssssss.cc.kk"},
		{"run", "#!/usr/bin/env python3\ndef", "cccccccccccccccccccccc.kkk"},
		{"a.sh", `echo $# \' 'a\' # b`, `...........ssss.ccc`},
		{"a.json", `{"a": "b", "c": true}`, `.nnn..sss..nnn..1111.`},
		{"a.yml", "a-b: it's http://x # c", "nnn................ccc"},
		{"a.html", `<a href="x">if 1</a>`, `.k.nnnn.sss.......k.`},
		{"a.SQL", "Select 1", "kkkkkk.1"},
		{"README.md", "# T\nif `x`", "nnn....sss"},
		{"a.c", "\"open\nif", "sssss.kk"},
		{"notes.txt", "if 1", "...."},
	} {
		var got []byte
		for _, class := range Classify(c.path, c.text) {
			got = append(got, ".cs1kn"[class])
		}
		if string(got) != c.want {
			t.Errorf("%s: %q\n got %s\nwant %s", c.path, c.text, got, c.want)
		}
	}
}

func FuzzClassify(f *testing.F) {
	f.Add("\"\\")
	f.Add("#!/bin/sh\n'a /* <b c=\"`")
	f.Fuzz(func(t *testing.T, text string) {
		for _, path := range []string{"", ".go", ".rs", ".c", ".sh", ".md", ".html", ".yml", ".toml", ".mk"} {
			if got := len(Classify(path, text)); got != len(text) {
				t.Errorf("%d classes for %d bytes", got, len(text))
			}
		}
	})
}
