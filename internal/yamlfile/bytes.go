package yamlfile

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Bytes is a size. As in container tools, its units are powers of 1024 however they are spelled.
type Bytes int64

// UnmarshalText reads sizes such as 512MB, 1.5 GiB and 10M/s.
func (b *Bytes) UnmarshalText(text []byte) error {
	size := strings.TrimSuffix(strings.ToLower(string(text)), "/s")
	digits := strings.TrimRight(size, "kmgtib ")
	unit := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(size[len(digits):]), "b"), "i")
	power := strings.Index("kmgt", unit) + len(unit)
	n, err := strconv.ParseFloat(digits, 64)
	if n *= math.Pow(1024, float64(power)); err != nil || len(unit) > 1 || power == 0 && unit != "" || !(n == 0 || n >= 1 && n < 1<<62) {
		return fmt.Errorf("%q is not a size\nhint: write a number and a unit, such as 256MB or 2GB", text)
	}
	*b = Bytes(n)
	return nil
}

func (b Bytes) String() string {
	n, unit := int64(b), 0
	for ; n != 0 && n%1024 == 0 && unit < 4; unit++ {
		n /= 1024
	}
	return strconv.FormatInt(n, 10) + [...]string{"B", "KB", "MB", "GB", "TB"}[unit]
}
