package totp

import (
	"fmt"
	"image"
	"image/color"
	"strings"

	"github.com/boombuler/barcode/qr"
)

// quietZone is the margin that the QR standard asks for, in modules.
const quietZone = 4

// The colours are fixed, since many apps cannot read an inverted code.
const (
	black = 16
	white = 231
)

// QR draws the offer for a camera, two modules to a cell. The upper one is the
// cell's background, which unlike a glyph leaves no gap between rows.
func (o Offer) QR() (string, error) {
	code, err := qr.Encode(o.URL, qr.L, qr.Auto)
	if err != nil {
		return "", err
	}
	shade := func(x, y int) int {
		if image.Pt(x, y).In(code.Bounds()) && code.At(x, y) == color.Black {
			return black
		}
		return white
	}
	var out strings.Builder
	area := code.Bounds().Inset(-quietZone)
	for y := area.Min.Y; y < area.Max.Y; y += 2 {
		for x := area.Min.X; x < area.Max.X; x++ {
			fmt.Fprintf(&out, "\x1b[48;5;%d;38;5;%dm▄", shade(x, y), shade(x, y+1))
		}
		out.WriteString("\x1b[m\n")
	}
	return out.String(), nil
}
