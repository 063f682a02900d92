package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"belay/internal/sandtest"
)

// measure runs a netprobe script bare and in a sandbox, and returns the figure that each prints.
func measure(b *testing.B, p *project, script string, flags ...string) (bare, inside float64) {
	b.Helper()
	figure := func(text string) float64 {
		value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		must(b, err)
		return value
	}
	for b.Loop() {
		bare, inside = figure(p.Sh(script)), figure(p.Run(script, flags...).Want(0).Stdout)
	}
	b.ReportMetric(0, "ns/op")
	return bare, inside
}

func reportAdded(b *testing.B, bare, inside float64) {
	b.ReportMetric(bare*1e3, "bare-ms")
	b.ReportMetric((inside-bare)*1e3, "added-ms")
}

func BenchmarkGatewayThroughput(b *testing.B) {
	p := onlineProject(b)
	server := listenAt(b, sandtest.PublicIPv4).serveTCP(func(conn *net.TCPConn) {
		block := make([]byte, 1<<20)
		for range 4 << 10 {
			_, _ = conn.Write(block)
		}
	})
	bare, inside := measure(b, p, fmt.Sprint("netprobe pull bench.test:", server.Port), allowing(p, "bench.test"))
	b.ReportMetric(bare/1e9, "bare-GB/s")
	b.ReportMetric(inside/1e9, "GB/s")
}

// BenchmarkGatewayConnection times a look-up, a connect and the server's first byte.
func BenchmarkGatewayConnection(b *testing.B) {
	for name, address := range map[string]string{"bench.test": sandtest.PublicIPv4, "localhost": "127.0.0.1"} {
		b.Run(name, func(b *testing.B) {
			p := onlineProject(b)
			server := listenAt(b, address).serveTCP(func(conn *net.TCPConn) { _, _ = conn.Write([]byte{1}) })
			bare, inside := measure(b, p, fmt.Sprintf("netprobe dials %s:%d 1000", name, server.Port), allowing(p, name))
			reportAdded(b, bare, inside)
		})
	}
}

// BenchmarkFirstToken posts 200 KB of source code, in tool results of 2 KB.
func BenchmarkFirstToken(b *testing.B) {
	p := onlineProject(b)
	var results []string
	files, err := filepath.Glob("../*/*.go")
	must(b, err)
	for size := 0; size < 200_000; files = files[1:] {
		for text, _ := os.ReadFile(files[0]); len(text) >= 2000 && size < 200_000; text = text[2000:] {
			quoted, _ := json.Marshal(string(text[:2000]))
			results = append(results, `{"role":"user","content":[{"type":"tool_result","content":`+string(quoted)+`}]}`)
			size += len(results[len(results)-1])
		}
	}
	p.Write("r.json", `{"model":"claude-sonnet-4-5","messages":[`+strings.Join(results, ",")+`]}`)
	server := listenAt(b, "127.0.0.1").serveHTTP(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		counting(w, r)
	}))
	p.Env = append(p.Env, fmt.Sprint("ANTHROPIC_BASE_URL=http://127.0.0.1:", server.Port))
	bare, inside := measure(b, p, "netprobe posts $ANTHROPIC_BASE_URL/v1/messages 300 r.json")
	reportAdded(b, bare, inside)
}
