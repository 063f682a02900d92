package dlp

import "strings"

// minSecret is the length from which a value can count as random.
const minSecret = 12

// looksRandom tells generated values from words and names: they switch between
// letters and digits, change case more often than camelCase does, or cannot be pronounced.
func looksRandom(value []byte) bool {
	if len(value) < minSecret {
		return false
	}
	var seen [256]bool
	var distinct, digitSwitches, caseSwitches, consonants, longestRun int
	for i, c := range value {
		if !seen[c] {
			seen[c] = true
			distinct++
		}
		if consonants++; !isLetter(c) || strings.IndexByte("aeiouy", c|0x20) >= 0 {
			consonants = 0
		}
		longestRun = max(longestRun, consonants)
		if i == 0 || !isAlnum(c) || !isAlnum(value[i-1]) {
			continue
		}
		if isDigit(c) != isDigit(value[i-1]) {
			digitSwitches++
		} else if value[i-1] >= 'a' && c < 'a' {
			caseSwitches++
		}
	}
	switches := 2*digitSwitches + caseSwitches
	return distinct >= 8 && (switches >= 6 && switches*5 >= min(len(value), 100) || longestRun >= 7)
}
