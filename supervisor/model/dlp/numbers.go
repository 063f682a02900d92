package dlp

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"belay/policy"
)

// The longest and the shortest run of digits and separators that holds anything of interest.
const (
	maxNumber = 24
	minNumber = 9
)

func inNumber(c byte) bool {
	return isDigit(c) || c == ' ' || c == '-' || c == '.' || c == '(' || c == ')'
}

var phoneShape = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:\+1[ .-]?|1-)?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}` +
		`|\+1[2-9]\d{9}|\+[1-9]\d{0,2}(?:[ -]\(?\d{1,5}\)?){1,4}[ -]?\d{2,8}|\+[2-9]\d{10,12})`)
})

// findNumbers finds card numbers, social security numbers and phone numbers.
func findNumbers(text []byte, found func(dataType string, start, end int)) {
	for i := 0; i+minNumber <= len(text); i++ {
		if !inNumber(text[i+minNumber-1]) {
			i += minNumber - 1
			continue
		}
		if c := text[i]; !isDigit(c) && c != '+' && c != '(' || !startsNumber(text, i) {
			continue
		}
		rest := text[i:min(len(text), i+maxNumber)]
		dataType, size := classify(rest)
		if size > 0 && endsNumber(text, i+size) && (dataType != policy.DataCard || !isConstant(text, i, i+size)) {
			found(dataType, i, i+size)
			i += size - 1
		}
	}
}

func classify(text []byte) (dataType string, size int) {
	digits, run := 0, 1
	for ; run < len(text) && inNumber(text[run]); run++ {
		if isDigit(text[run]) {
			digits++
		}
	}
	if digits < minNumber-1 {
		return "", 0
	}
	if size := cardSize(text); size > 0 {
		return policy.DataCard, size
	}
	if isSSN(text) {
		return policy.DataSSN, len("000-00-0000")
	}
	if text[0] == '+' || bytes.ContainsAny(text[:4], "(-.") {
		if number := phoneShape().Find(text); len(number) >= len("000-000-0000") {
			return policy.DataPhone, len(number)
		}
	}
	return "", 0
}

// startsNumber and endsNumber refuse a part of a longer word, fraction or dashed id.
func startsNumber(text []byte, at int) bool {
	if at == 0 {
		return true
	}
	joined := text[at-1] == '_' || text[at-1] == '.' || text[at-1] == '-' && at >= 2 && isAlnum(text[at-2])
	return !joined && startsWord(text, at)
}

func endsNumber(text []byte, at int) bool {
	if at == len(text) {
		return true
	}
	joined := (text[at] == '.' || text[at] == '-') && at+1 < len(text) && isAlnum(text[at+1])
	return !joined && !isAlnum(text[at]) && text[at] != '_'
}

// fits reports whether text starts with the shape, in which 0 is any digit and - the separator.
func fits(text []byte, shape string, separator byte) bool {
	if len(text) < len(shape) || len(text) > len(shape) && isDigit(text[len(shape)]) {
		return false
	}
	for i := range len(shape) {
		if shape[i] == '0' && !isDigit(text[i]) || shape[i] == '-' && text[i] != separator {
			return false
		}
	}
	return true
}

func isSSN(text []byte) bool {
	return fits(text, "000-00-0000", '-') && text[0] != '9' &&
		string(text[:3]) != "000" && string(text[:3]) != "666" && string(text[4:6]) != "00" && string(text[7:11]) != "0000"
}

func cardSize(text []byte) int {
	for _, shape := range []string{"0000000000000000", "000000000000000", "00000000000000", "0000-0000-0000-0000", "0000-000000-00000", "0000-000000-0000"} {
		if !fits(text, shape, '-') && !fits(text, shape, ' ') {
			continue
		}
		digits := strings.NewReplacer(" ", "", "-", "").Replace(string(text[:len(shape)]))
		if isIssued(digits) && passesLuhn(digits) {
			return len(shape)
		}
	}
	return 0
}

// isIssued knows the ranges and lengths of Visa, Mastercard, Amex, Discover, JCB, UnionPay and Diners.
func isIssued(digits string) bool {
	within := func(low, high string) bool { return low <= digits[:len(low)] && digits[:len(high)] <= high }
	switch len(digits) {
	case 16:
		return within("4", "4") || within("51", "55") || within("2221", "2720") || within("6011", "6011") ||
			within("644", "659") || within("62", "62") || within("3528", "3589")
	case 15:
		return within("34", "34") || within("37", "37")
	default:
		return within("300", "305") || within("36", "36") || within("38", "38")
	}
}

func passesLuhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		d := int(digits[len(digits)-1-i] - '0')
		if i%2 == 1 {
			d = d*2%10 + d*2/10
		}
		sum += d
	}
	return sum%10 == 0
}

// isConstant takes unbroken digits for a number in code, of which one in ten
// passes Luhn's check, when code surrounds them and their line speaks of no card.
func isConstant(text []byte, start, end int) bool {
	if bytes.ContainsAny(text[start:end], " -") {
		return false
	}
	before := text[max(0, start-100):start]
	before = before[bytes.LastIndexByte(before, '\n')+1:]
	after, _, _ := bytes.Cut(text[end:min(len(text), end+100)], []byte("\n"))
	line := strings.ToLower(string(before) + " " + string(after))
	for _, word := range []string{"card", "credit", "visa", "amex", "payment", "cvv", "cvc", "cc_", "cc=", "pan="} {
		if strings.Contains(line, word) {
			return false
		}
	}
	before, after = bytes.TrimRight(before, " \t"), bytes.TrimRight(after, " \t\r")
	if bytes.HasSuffix(before, []byte(`"`)) && bytes.HasPrefix(after, []byte(`"`)) {
		return false
	}
	operator := len(before) > 0 && strings.IndexByte("=({[*/+-<>%$&^", before[len(before)-1]) >= 0
	return operator || string(after) == "," || len(after) > 0 && strings.IndexByte(")}];", after[0]) >= 0 || bytes.Contains(before, []byte("{"))
}
