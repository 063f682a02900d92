package totp

import (
	"image/color"
	"regexp"
	"strings"
	"testing"

	"github.com/boombuler/barcode/qr"
	"github.com/pquerna/otp"
)

func TestThePictureIsTheOffersCode(t *testing.T) {
	offer, err := NewOffer("ann@a desk")
	if err != nil {
		t.Fatal(err)
	}
	if key, err := otp.NewKeyFromURL(offer.URL); err != nil || key.Secret() != offer.Secret || key.AccountName() != "ann@a desk" || key.Issuer() != "belay" {
		t.Fatal(offer, err)
	}
	picture, _ := offer.QR()
	code, _ := qr.Encode(offer.URL, qr.L, qr.Auto)
	rows := strings.Split(strings.TrimSpace(picture), "\n")
	size := code.Bounds().Dx()
	if len(rows) != (size+2*quietZone+1)/2 {
		t.Errorf("%d rows for %d modules", len(rows), size)
	}
	for row, line := range rows {
		for column, cell := range regexp.MustCompile(`48;5;(\d+);38;5;(\d+)m`).FindAllStringSubmatch(line, -1) {
			for half, shade := range cell[1:] {
				x, y := column-quietZone, 2*row+half-quietZone
				if dark := min(x, y) >= 0 && max(x, y) < size && code.At(x, y) == color.Black; dark != (shade == "16") {
					t.Fatalf("module %d, %d has colour %s", x, y, shade)
				}
			}
		}
		if n := strings.Count(line, "48;5;"); n != size+2*quietZone {
			t.Fatalf("row %d has %d cells", row, n)
		}
	}
}
