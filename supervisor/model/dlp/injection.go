package dlp

import (
	"bytes"
	"sync"

	"belay/assets"
)

// minHidden is how many tag characters make a hidden message; a flag emoji holds six.
const minHidden = 12

var injectionTable = sync.OnceValue(func() *table { return newTable(assets.InjectionPatterns) })

// Injection reports the first passage that reads like orders to the agent, and its sort.
func Injection(text []byte) (sort string, passage []byte) {
	injectionTable().find(text, func(name string, start, end int) {
		if sort == "" {
			sort, passage = name, text[start:end]
		}
	})
	if sort == "" && hasHiddenText(text) {
		return "hidden-text", nil
	}
	return sort, passage
}

// hasHiddenText looks for a run of Unicode tag characters, which models read and screens do not show.
func hasHiddenText(text []byte) bool {
	const size = 4
	run, next := 0, 0
	for at := range occurrences(text, []byte("\xf3\xa0")) {
		if at != next || !bytes.HasPrefix(text[at+2:], []byte{0x80}) && !bytes.HasPrefix(text[at+2:], []byte{0x81}) {
			run = 0
		}
		if run, next = run+1, at+size; run >= minHidden {
			return true
		}
	}
	return false
}
