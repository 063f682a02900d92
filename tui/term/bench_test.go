package term

import (
	"bytes"
	"fmt"
	"testing"
)

func colouredText(size int) []byte {
	var text bytes.Buffer
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, "\x1b[1;3%dm%07d\x1b[0m compiling \x1b[38;5;%dminternal/package/file.go\x1b[0m ✓ in \x1b[38;2;9;99;199m12 ms\x1b[0m with no warnings\r\n", i%8, i, i%256)
	}
	return text.Bytes()
}

func BenchmarkWrite(b *testing.B) {
	text, term := colouredText(4<<20), New(200, 50)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		_, _ = term.Write(text)
	}
}

func BenchmarkRenderScreen(b *testing.B) {
	term := show(200, 50, string(colouredText(1<<16)))
	_, top := term.Span()
	for b.Loop() {
		for y := range 50 {
			term.Render(top+y, RenderOptions{})
		}
	}
}

func BenchmarkReflowFullHistory(b *testing.B) {
	term := show(200, 50, string(colouredText(4<<20)))
	for i := 0; b.Loop(); i++ {
		term.Resize(40+i%2*160, 50)
	}
}
