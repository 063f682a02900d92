package audit

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
)

// A sealed line is a JSON object whose last field is the HMAC of all before it.
const (
	macOpening = `,"mac":"`
	macClosing = `"}`
	macLength  = 2 * sha256.Size
)

// sealer signs the lines of one file. The file's name is part of what is signed,
// so that no line can pass for one of another file.
type sealer struct {
	name string
	hash hash.Hash
}

func newSealer(key []byte, name string) sealer { return sealer{name, hmac.New(sha256.New, key)} }

func (s sealer) mac(text []byte) string {
	s.hash.Reset()
	s.hash.Write([]byte(s.name + "\n"))
	s.hash.Write(text)
	return hex.EncodeToString(s.hash.Sum(nil))
}

// seal ends a JSON object that still lacks its closing brace.
func (s sealer) seal(object []byte) (line []byte, mac string) {
	mac = s.mac(object)
	return append(object, macOpening+mac+macClosing...), mac
}

// open decodes a line, given without its end, if it is as it was sealed.
func open[T record | head](s sealer, line []byte) (content T, ok bool) {
	end := len(line) - len(macOpening) - macLength - len(macClosing)
	if end < 0 || !hmac.Equal(line[end:], []byte(macOpening+s.mac(line[:end])+macClosing)) {
		return content, false
	}
	err := json.Unmarshal(line, &content)
	return content, err == nil
}

// keyID tells keys apart, and gives nothing of one away.
func keyID(key []byte) string { return newSealer(key, "key").mac(nil)[:16] }
