package mcp

import (
	"bytes"
	"io"
	"iter"
	"mime"
	"net/http"

	"belay/supervisor/rpc"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	jsonType      = "application/json"
	eventsType    = "text/event-stream"
)

// serverEvent is one server-sent event.
type serverEvent struct {
	// raw is all of it as it came, and fields its lines that are no data.
	raw, fields, data []byte
}

func mediaType(header http.Header) string {
	name, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return name
}

// serverEvents yields each event of a stream, and ends with the first that is too large.
func serverEvents(body io.Reader) iter.Seq2[serverEvent, error] {
	return func(yield func(serverEvent, error) bool) {
		var e serverEvent
		for lines, err := range rpc.Lines(body) {
			if err != nil || len(e.raw)+len(lines) > rpc.MaxMessage {
				yield(serverEvent{}, rpc.ErrTooLarge)
				return
			}
			// A client ends a line at a lone carriage return too, and passes over a byte order mark.
			for line := range bytes.SplitSeq(bytes.TrimSuffix(lines, []byte("\r")), []byte("\r")) {
				line = bytes.TrimLeft(line, "\ufeff")
				e.raw = append(append(e.raw, line...), '\n')
				name, value, _ := bytes.Cut(line, []byte(":"))
				switch {
				case string(name) == "data":
					e.data = append(append(e.data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
				case len(line) > 0:
					e.fields = append(append(e.fields, line...), '\n')
				default:
					if e.data = bytes.TrimSpace(e.data); !yield(e, nil) {
						return
					}
					e = serverEvent{}
				}
			}
		}
	}
}

func readBody(body io.Reader) (rpc.Message, error) {
	raw, err := io.ReadAll(io.LimitReader(body, rpc.MaxMessage+1))
	if len(raw) > rpc.MaxMessage {
		err = rpc.ErrTooLarge
	}
	if err != nil {
		return rpc.Message{}, err
	}
	m, err := rpc.Parse(raw)
	m.Raw = raw
	return m, err
}
