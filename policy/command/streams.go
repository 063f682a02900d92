package command

import (
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"belay/internal/posix"
)

// stream is what flows through a pipe or lies in a file, as far as shell text
// tells: text with marks in it, or the name of a file that has not been read.
type stream struct {
	text, file string
}

// then is the stream followed by another.
func (s stream) then(next stream) stream {
	if next.file != "" {
		s.file = next.file
	}
	if len(s.text)+len(next.text) > maxText {
		s.text = unknownOutput + taint(s.text) + taint(next.text)
	} else {
		s.text += next.text
	}
	return s
}

// items is the stream's lines, as `read` takes them.
func (s stream) items() []string {
	if s.text == "" {
		return []string{unknownValue}
	}
	return lines(s.text)
}

// taint is the mark that says where text came from, if that matters.
func taint(text string) string {
	for _, mark := range []string{downloaded, decoded} {
		if strings.Contains(text, mark) {
			return mark
		}
	}
	return unknownOutput
}

func (j *judgement) remember(file string, content stream) {
	if strings.HasPrefix(file, "/dev/") && !strings.HasPrefix(file, "/dev/fd/") && !strings.HasPrefix(file, "/dev/shm/") {
		return
	}
	if j.files == nil {
		j.files = map[string]stream{}
	}
	j.files[file] = content
}

func (j *judgement) open(file string) stream {
	if content, ok := j.files[file]; ok {
		return content
	}
	if file == "/dev/null" {
		return stream{}
	}
	return stream{file: file}
}

// maxRead is how much of a file of SQL is read.
const maxRead = 1 << 20

// contents is a stream's text, with that of its file if it is one of the workspace's.
func (j *judgement) contents(s stream, sc scope) string {
	if s.file == "" || sc.remote && isUnknown(s.file) || !within(resolve(s.file), j.set.config.Workspace) {
		return s.text
	}
	j.entries += maxEntries / 100
	if j.entries > maxEntries {
		return s.text
	}
	return s.text + "\n" + head(s.file, maxRead)
}

// head returns the start of a regular file, and nothing for any other.
func head(file string, size int64) string {
	// O_NONBLOCK, since opening a FIFO would wait for its writer.
	f, err := posix.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(f, size))
	return string(data)
}

// output is what a program that starts no other prints.
func (j *judgement) output(c *call) stream {
	if !c.inText && j.live && !c.remote {
		return stream{text: unknownOutput}
	}
	switch c.name() {
	case "curl", "wget", "http", "https", "xh", "fetch", "aria2c", "lwp-request", "nc", "ncat", "netcat":
		return j.download(c)
	case "echo", "printf":
		return printed(c.name(), c.args)
	case "cat":
		return j.concatenate(c)
	case "tee":
		for _, file := range c.arguments().words(0) {
			j.remember(absolute(file, c.dir), c.input)
		}
		return c.input
	case "mktemp":
		return stream{text: "/tmp/tmp.XXXXXXXXXX"}
	case "which":
		return stream{text: strings.Join(withoutFlags(c.args), "\n")}
	case "base64", "base32", "basenc", "xxd", "openssl":
		if args := c.arguments(); (args.has("-d") || args.has("--decode") || args.has("-r")) && taint(c.input.text) != downloaded {
			return stream{text: decoded}
		}
	}
	return stream{text: taint(c.input.text)}
}

func (j *judgement) concatenate(c *call) stream {
	files := withoutFlags(c.args)
	if len(files) == 0 {
		return c.input
	}
	var out stream
	for _, file := range files {
		if isStdin(file) {
			out = out.then(c.input)
		} else {
			out = out.then(j.open(absolute(file, c.dir)))
		}
	}
	return out
}

// download notes where a client puts what it fetches.
func (j *judgement) download(c *call) stream {
	args, fetched := c.arguments(), stream{text: downloaded}
	files := args.values("--output")
	if slices.ContainsFunc(files, func(file string) bool { return file == "-" || file == "/dev/stdout" }) {
		return fetched
	}
	if len(files) == 0 && (c.name() == "wget" || args.has("--remote-name")) {
		dir, _ := args.value("--output-dir")
		for _, url := range args.words(0) {
			url, _, _ = strings.Cut(url, "?")
			files = append(files, path.Join(dir, path.Base(url)))
		}
	}
	for _, file := range files {
		j.remember(absolute(file, c.dir), fetched)
	}
	if len(files) > 0 {
		return stream{}
	}
	return fetched
}
