package deputy

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzTail(f *testing.F) {
	f.Add("aé€😀", uint8(5))
	f.Add("\xff\xffa\xe2", uint8(4))
	f.Add("😀", uint8(0))
	f.Fuzz(func(t *testing.T, output string, limit uint8) {
		got := tail([]byte(output), int(limit))
		if !utf8.ValidString(got) || len(got) > int(limit) {
			t.Fatalf("%q", got)
		}
		if utf8.ValidString(output) && (!strings.HasSuffix(output, got) || len(got) <= min(len(output), int(limit))-utf8.UTFMax) {
			t.Fatalf("%q is not the end of %q", got, output)
		}
	})
}

func FuzzReadLines(f *testing.F) {
	f.Add("a\nb\r\nc", uint8(1), uint8(5), uint8(4))
	f.Add("a\nb\n", uint8(0), uint8(2), uint8(3))
	f.Add("a\n", uint8(0), uint8(0), uint8(0))
	f.Add(strings.Repeat("long", 40_000)+"\nb", uint8(1), uint8(1), uint8(1))
	f.Fuzz(func(t *testing.T, file string, skip, count, limit uint8) {
		lines := slices.Collect(strings.Lines(file))
		want := strings.Join(lines[min(len(lines), int(skip)):min(len(lines), int(skip)+int(count))], "")
		got, err := readLines(strings.NewReader(file), int64(skip)+1, int64(count), int(limit))
		if (err != nil) != (len(want) > int(limit)) || err == nil && string(got) != want {
			t.Fatalf("%q, %v; want %q", got, err, want)
		}
	})
}
