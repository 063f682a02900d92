package model

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

var errTooLarge = tooLarge{}

type tooLarge struct{}

func (tooLarge) Error() string {
	return fmt.Sprintf("the request is larger than %d MiB, so it was neither scanned nor sent\nhint: compact the conversation, or send fewer files at once", MaxBody>>20)
}

// readBody returns a request's body as it was sent, and decompressed.
func readBody(request *http.Request) (sent, text []byte, err error) {
	if request.ContentLength > MaxBody {
		return nil, nil, errTooLarge
	}
	if sent, err = readAll(request.Body, request.ContentLength); err != nil {
		return nil, nil, err
	}
	encoding := strings.Join(request.Header.Values("Content-Encoding"), ",")
	if encoding == "" || len(sent) == 0 {
		return sent, sent, nil
	}
	text, err = decodeAll(encoding, sent)
	return sent, text, err
}

func readAll(from io.Reader, size int64) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(from, MaxBody+1)); err != nil {
		return body.Bytes(), err
	}
	if body.Len() > MaxBody {
		return body.Bytes(), errTooLarge
	}
	return body.Bytes(), nil
}

func decodeAll(encoding string, data []byte) ([]byte, error) {
	text, err := decoder(encoding, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	defer text.Close()
	return readAll(text, int64(len(data)))
}

func decoder(encoding string, from io.Reader) (io.ReadCloser, error) {
	switch strings.ToLower(encoding) {
	case "", "identity":
		return io.NopCloser(from), nil
	case "gzip", "x-gzip":
		return gzip.NewReader(from)
	case "deflate":
		return zlib.NewReader(from)
	case "zstd":
		d, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxBody))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	default:
		return nil, fmt.Errorf("its encoding is %.40q\nhint: use gzip, deflate, zstd or none", encoding)
	}
}

// acceptReadable asks only for encodings in which the proxy can count tokens.
func acceptReadable(header http.Header) {
	offered := strings.Split(header.Get("Accept-Encoding"), ",")
	readable := slices.DeleteFunc(offered, func(offer string) bool {
		name, _, _ := strings.Cut(offer, ";")
		return !slices.Contains([]string{"gzip", "deflate", "zstd", "identity"}, strings.TrimSpace(name))
	})
	if header.Del("Accept-Encoding"); len(readable) > 0 {
		header.Set("Accept-Encoding", strings.TrimSpace(strings.Join(readable, ",")))
	}
}
