package dlp

import (
	"bytes"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	maxPrivateKey = 32 << 10
	maxUserInfo   = 512
	// keyLine is the shortest run of base64 that is taken for a line of a key.
	keyLine = 32
)

// occurrences yields where word stands in text.
func occurrences(text, word []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; from += len(word) {
			i := bytes.Index(text[from:], word)
			if from += i; i < 0 || !yield(from) {
				return
			}
		}
	}
}

var (
	keyHeader = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`) })
	keyFooter = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`) })
)

func isBase64(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '=' }

// findPrivateKeys takes a PEM block however its lines are dressed: numbered,
// quoted, in a diff or with escaped line ends. Code that only names the markers is no key.
func findPrivateKeys(text []byte, found func(start, end int)) {
	for at := range occurrences(text, []byte("-----BEGIN ")) {
		header := keyHeader().Find(text[at:min(len(text), at+64)])
		if header == nil {
			continue
		}
		body := at + len(header)
		if size := keyExtent(text[body:min(len(text), body+maxPrivateKey)]); size > 0 {
			found(at, body+size)
		}
	}
}

// keyExtent is how far a key reaches after its header: to its footer or, if it
// was cut short, to its last line. It is 0 where no key follows.
func keyExtent(body []byte) int {
	const maxGap = 300
	end, run, data, bare := 0, 0, 0, true
	for i := 0; i <= len(body) && i-run-end <= maxGap; i++ {
		if i < len(body) && isBase64(body[i]) {
			run, data = run+1, data+1
			continue
		}
		if run >= keyLine && (end > 0 || looksRandom(body[i-run:i]) || bare) {
			end = i
		}
		if run = 0; i == len(body) {
			break
		}
		if body[i] == '-' {
			if footer := keyFooter().Find(body[i:min(len(body), i+64)]); footer != nil && (end > 0 || bare && data >= 8) {
				return i + len(footer)
			}
		}
		bare = bare && strings.IndexByte(" \t\r\n\\", body[i]) >= 0
	}
	return end
}

// findURLPasswords passes over placeholders, and a password that repeats the user's name.
func findURLPasswords(text []byte, found func(start, end int)) {
	for at := range occurrences(text, []byte("://")) {
		start := at + len("://")
		authority := text[start:min(len(text), start+maxUserInfo)]
		if end := bytes.IndexAny(authority, "/ \t\r\n\"'`\\<>,"); end >= 0 {
			authority = authority[:end]
		}
		last := bytes.LastIndexByte(authority, '@')
		if last < 0 || last == len(authority)-1 {
			continue
		}
		user, password, _ := bytes.Cut(authority[:last], []byte(":"))
		if !isPlaceholder(password) && !bytes.Equal(user, password) && !bytes.Contains(authority, []byte(markerStart)) && !isPort(password) {
			found(start+len(user)+1, start+last)
		}
	}
}

// isPort recognises host:80?to=a@b, where what follows the colon is no password.
func isPort(text []byte) bool {
	rest := bytes.TrimLeft(text, "0123456789")
	return len(rest) > 0 && len(rest) < len(text) && len(text)-len(rest) <= 5 && (rest[0] == '?' || rest[0] == '#')
}

func isPlaceholder(password []byte) bool {
	word := strings.ToLower(string(password))
	switch {
	case strings.Trim(word, "*x.") == "", strings.ContainsAny(word, "{}[]"):
		return true
	case word[0] == '$':
		return !looksRandom(password)
	case word[0] == '%':
		return len(word) == 2 || word[1] == '(' || word[len(word)-1] == '%'
	default:
		return slices.Contains([]string{"password", "pass", "passwd", "pwd", "pw", "p@ssword", "token", "your_password", "your-password", "yourpassword"}, word)
	}
}

// findEmails passes over git@host, no-reply senders, user names in URLs and image@2x.png.
func findEmails(text []byte, found func(start, end int)) {
	for at := range occurrences(text, []byte("@")) {
		start, end := at, at+1
		for start > 0 && at-start < 64 && (isAlnum(text[start-1]) || strings.IndexByte("._+-", text[start-1]) >= 0) {
			start--
		}
		if start > 0 && text[start-1] == '\\' && start < at {
			start++
		}
		for end < len(text) && end-at < 254 && (isAlnum(text[end]) || text[end] == '.' || text[end] == '-') {
			end++
		}
		domain := bytes.TrimRight(text[at+1:end], ".-")
		dot := bytes.LastIndexByte(domain, '.')
		if start == at || dot <= 0 || inAuthority(text, start) || end < len(text) && text[end] == '(' {
			continue
		}
		top := string(domain[dot+1:])
		if len(top) < 2 || strings.ContainsAny(top, "0123456789-") || slices.Contains([]string{"png", "jpg", "jpeg", "svg", "webp", "gif", "service"}, top) {
			continue
		}
		if !slices.Contains([]string{"git", "noreply", "no-reply"}, string(text[start:at])) {
			found(start, at+1+len(domain))
		}
	}
}

// inAuthority reports whether the place lies between a URL's "://" and its path.
func inAuthority(text []byte, at int) bool {
	before := text[max(0, at-128):at]
	i := bytes.LastIndexAny(before, "/ \t\n\"'")
	return i >= 2 && string(before[i-2:i+1]) == "://"
}
