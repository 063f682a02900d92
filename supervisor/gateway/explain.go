package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

const (
	// firstWordPatience is how long a failed connection waits to learn its protocol.
	firstWordPatience = 2 * time.Second
	// drainPatience is how long it then takes the rest of a request, since
	// closing on unread data would reset the explanation away.
	drainPatience = 2 * time.Second
)

// Status is the HTTP status for an error from Dial, and sets the headers that go with it.
func Status(err error, header http.Header) int {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Status(header)
	}
	return http.StatusBadGateway
}

// Status is the HTTP status that tells of the refusal. It may add to the header.
func (r *Refusal) Status(header http.Header) int {
	if r.RetryAfter <= 0 {
		return http.StatusForbidden
	}
	header.Set("Retry-After", strconv.Itoa(int((r.RetryAfter+time.Second-1)/time.Second)))
	return http.StatusTooManyRequests
}

// explain tells the client why it gets no further, in its own protocol if that can carry a reason.
func explain(client *net.TCPConn, cause error) {
	first := make([]byte, smallBuffer)
	_ = client.SetReadDeadline(time.Now().Add(firstWordPatience))
	n, _ := client.Read(first)
	var refusal *Refusal
	switch {
	case n > 0 && startsTLS(first[:n]) && errors.As(cause, &refusal):
		_, _ = io.WriteString(client, accessDenied)
	case startsHTTP(first[:n]):
		answerHTTP(client, string(bytes.Fields(first[:n])[0]), cause)
	default:
		reset(client)
		return
	}
	drain(client)
}

func answerHTTP(client io.Writer, method string, cause error) {
	body := fmt.Appendf(nil, "belay: %v\n", cause)
	reply := http.Response{
		ProtoMajor: 1, ProtoMinor: 1, Close: true, Request: &http.Request{Method: method},
		Header:        http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "X-Content-Type-Options": {"nosniff"}},
		ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
	reply.StatusCode = Status(cause, reply.Header)
	var whole bytes.Buffer
	_ = reply.Write(&whole)
	_, _ = whole.WriteTo(client)
}

func drain(client *net.TCPConn) {
	_ = client.CloseWrite()
	_ = client.SetReadDeadline(time.Now().Add(drainPatience))
	_, _ = io.Copy(io.Discard, client)
}

func startsHTTP(first []byte) bool {
	method, _, _ := bytes.Cut(first, []byte(" "))
	switch string(method) {
	case "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE":
		return true
	}
	line, _, _ := bytes.Cut(first, []byte("\r\n"))
	return bytes.HasSuffix(line, []byte(" HTTP/1.1"))
}
