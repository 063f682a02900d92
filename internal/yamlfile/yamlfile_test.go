package yamlfile

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"
)

type sample struct {
	Name  string            `yaml:"name"`
	Mode  string            `yaml:"run_mode" enum:"fast,allow-list"`
	Paths []string          `yaml:"paths"`
	On    *bool             `yaml:"on"`
	Count uint8             `yaml:"count"`
	Wait  time.Duration     `yaml:"wait"`
	Env   map[string]string `yaml:"env"`
	Inner []sample          `yaml:"inner"`
}

func TestSpellings(t *testing.T) {
	const clean = "name: 010\nrun_mode: allow-list\npaths: [~]\non: true\ncount: 7\nwait: 90s\nenv: {a: no}\n"
	want := sample{Name: "010", Mode: "allow-list", Paths: []string{"~"}, On: new(true), Count: 7, Wait: 90 * time.Second, Env: map[string]string{"a": "no"}}
	for _, text := range []string{
		clean, "\uFEFF" + clean, "---\n" + clean + "...\n", "%YAML 1.2\n---\n" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		"\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		strings.NewReplacer("run_mode", "Run-Mode", "allow-list", "ALLOW_LIST", "[~]", "'~'", "true", "Yes", "7", `"7"`, "90s", "1m 30s").Replace(clean),
		"<<: {name: other, count: 7}\n" + strings.Replace(clean, "count: 7\n", "", 1),
	} {
		var got sample
		if err := Decode("f", []byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestFaults(t *testing.T) {
	bomb := "inner:\n  - paths: &a0 [x, x]\n"
	for c := '1'; c <= '9'; c++ {
		bomb += "  - paths: &a" + string(c) + " [" + strings.Repeat("*a"+string(c-1)+", ", 9) + "x]\n"
	}
	for text, want := range map[string]string{
		"name: a\npath: b":                    "f:2: unknown key \"path\"\nhint: did you mean \"paths\"?",
		"name: a\nName: b":                    `f:2: the key "name" appears twice`,
		"name: a\nname: b":                    "f:2: ",
		"name: a\n---\nname: b":               "f:3: a second document",
		"name: [a]":                           "f:1: name needs a single value",
		"count: 256":                          "f:1: count: 256 is not a whole number in range",
		"count: 1,5":                          `"1,5" is not a number`,
		"paths:\n  - a\n  -\n":                "paths has an empty entry",
		"name: a\n\xe9":                       "f:2: the text is not UTF-8",
		"name: \"a":                           "f:1: ",
		"name:a":                              "needs keys with values",
		"paths: !a":                           "f:1: ",
		"paths: " + strings.Repeat("[", 9999): "nest deeper than 32",
		strings.Repeat("- ", 9999):            "nest deeper than 32",
		bomb:                                  "more than 200000 values",
	} {
		if err := Decode("f", []byte(text), new(sample)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestReadRefusesLargeFilesAndDoesNotWait(t *testing.T) {
	large, pipe := filepath.Join(t.TempDir(), "large"), filepath.Join(t.TempDir(), "pipe")
	if os.WriteFile(large, make([]byte, MaxSize+1), 0o600) != nil || syscall.Mkfifo(pipe, 0o600) != nil {
		t.Fatal("cannot make the files")
	}
	if _, err := Read(large); err == nil {
		t.Error("read a file over the limit")
	}
	if data, _ := Read(pipe); len(data) > 0 {
		t.Errorf("read %q from an empty pipe", data)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("name: a\ninner:\n  - {paths: &p [a, 'b']}\n  - paths: *p\n")
	f.Add("a\t\"#: \\ é\u200b\x7f\x01")
	f.Fuzz(func(t *testing.T, text string) {
		_ = Decode("f", []byte(text), new(sample))
		var got sample
		if err := Decode("f", []byte("name: "+Quote(text)), &got); utf8.ValidString(text) && (err != nil || got.Name != text) {
			t.Errorf("%s reads back as %q, %v", Quote(text), got.Name, err)
		}
	})
}
