package totp

import (
	"image"
	"strings"

	"github.com/boombuler/barcode/qr"
)

// quietZone is the margin that the QR standard asks for, in modules.
const quietZone = 4

// QR draws the offer for a camera, two modules to a cell. It sets its own
// colours, black on white, since many apps cannot read an inverted code.
func (o Offer) QR() (string, error) {
	code, err := qr.Encode(o.URL, qr.L, qr.Auto)
	if err != nil {
		return "", err
	}
	dark := func(x, y int) int {
		if image.Pt(x, y).In(code.Bounds()) {
			if r, _, _, _ := code.At(x, y).RGBA(); r == 0 {
				return 1
			}
		}
		return 0
	}
	var out strings.Builder
	area := code.Bounds().Inset(-quietZone)
	for y := area.Min.Y; y < area.Max.Y; y += 2 {
		out.WriteString("\x1b[38;5;16;48;5;231m")
		for x := area.Min.X; x < area.Max.X; x++ {
			out.WriteString([]string{" ", "▀", "▄", "█"}[dark(x, y)+2*dark(x, y+1)])
		}
		out.WriteString("\x1b[m\n")
	}
	return out.String(), nil
}
