package usage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"belay/assets"
	"belay/internal/yamlfile"
	"belay/policy"
)

// PricesFile is the user's table, in belay's config folder.
const PricesFile = "prices.yaml"

const pricesVersion = 1

// price is in US dollars for a million tokens.
type price struct {
	Line       int      `yaml:",line"`
	Models     []string `yaml:"models"`
	Input      *float64 `yaml:"input"`
	Output     *float64 `yaml:"output"`
	CacheRead  *float64 `yaml:"cache_read"`
	CacheWrite *float64 `yaml:"cache_write"`
}

// Prices is the user's rows, and then the built-in ones. The zero value has only those.
type Prices struct{ own []price }

var builtIn = sync.OnceValue(func() []price {
	rows, err := parsePrices("built-in prices", assets.Prices)
	if err != nil {
		panic(err)
	}
	return rows
})

// LoadPrices reads the user's table, if there is one.
func LoadPrices(configDir string) (Prices, error) {
	path := filepath.Join(configDir, PricesFile)
	data, err := yamlfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Prices{}, nil
	}
	if err != nil {
		return Prices{}, err
	}
	rows, err := parsePrices(path, data)
	return Prices{rows}, err
}

func parsePrices(name string, data []byte) ([]price, error) {
	file := struct {
		Version int     `yaml:"version"`
		Prices  []price `yaml:"prices"`
	}{Version: pricesVersion}
	if err := yamlfile.Decode(name, data, &file); err != nil {
		return nil, err
	}
	if file.Version != pricesVersion {
		return nil, &yamlfile.Error{File: name, Cause: fmt.Sprintf("version %d is not one that this belay reads", file.Version), Hint: "write version: 1, or upgrade belay"}
	}
	for _, row := range file.Prices {
		negative := func(amount *float64) bool { return amount != nil && *amount < 0 }
		if len(row.Models) == 0 || row.Input == nil || row.Output == nil || slices.ContainsFunc([]*float64{row.Input, row.Output, row.CacheRead, row.CacheWrite}, negative) {
			return nil, &yamlfile.Error{File: name, Line: row.Line, Cause: "a row needs models, input and output, and no price below 0",
				Hint: `write it as {models: ["my-model*"], input: 3, output: 15}`}
		}
	}
	return file.Prices, nil
}

// Cost is in US dollars. A router's prefix, as in vendor/model, need not be in the table.
func (p Prices) Cost(model string, t Tokens) (cost float64, priced bool) {
	bare := model[strings.LastIndexByte(model, '/')+1:]
	fits := func(pattern string) bool {
		return policy.MatchModel(pattern, model) || policy.MatchModel(pattern, bare)
	}
	for _, rows := range [][]price{p.own, builtIn()} {
		for _, row := range rows {
			if slices.ContainsFunc(row.Models, fits) {
				read, write := cmp.Or(row.CacheRead, row.Input), cmp.Or(row.CacheWrite, row.Input)
				return (float64(t.Input)**row.Input + float64(t.Output)**row.Output + float64(t.CacheRead)**read + float64(t.CacheWrite)**write) / 1e6, true
			}
		}
	}
	return 0, false
}
