package views

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/gateway"
	"belay/tui/theme"
	"belay/tui/widget"
	"belay/tui/words"
)

// Network lists the servers inside the sandbox, then the hosts that it has tried.
type Network struct {
	table[NetworkRow]
}

// NetworkRow is a server if Server.Port is set, else a host.
type NetworkRow struct {
	Server gateway.Server
	Host   gateway.Host
}

// Set takes the servers and the hosts.
func (n *Network) Set(servers []gateway.Server, hosts []gateway.Host) {
	var rows []NetworkRow
	for _, server := range servers {
		rows = append(rows, NetworkRow{Server: server})
	}
	for _, host := range hosts {
		rows = append(rows, NetworkRow{Host: host})
	}
	n.replace(rows, func(a, b NetworkRow) bool { return a.Server.Port == b.Server.Port && a.Host.Target == b.Host.Target })
}

// Lines draws the rows in view.
func (n *Network) Lines(th *theme.Theme, width, height int, focused bool) []string {
	return n.lines(th, width, height, focused, "No connection yet.", func(row NetworkRow) string {
		if s := row.Server; s.Port != 0 {
			state := th.Muted.Render(row.reach())
			if s.HostPort != 0 {
				state = th.Good.Render(row.reach())
			}
			return theme.Spread(" "+th.Accent.Render("●")+" server on "+strconv.Itoa(int(s.Port)), state+" ", width)
		}
		h := row.Host
		sign, figures := th.Good.Render("✓"), th.Muted.Render(traffic(h.Sent, h.Received))
		if h.Decision == policy.Deny {
			sign = th.Bad.Render("✗")
		}
		if h.Allowed == 0 {
			figures = th.Bad.Render("denied ×" + strconv.Itoa(h.Denied))
		}
		if width >= 70 {
			figures = th.Muted.Render(event.Printable(h.Rule)) + "  " + figures
		}
		return theme.Spread(" "+sign+" "+event.Printable(h.Target), figures+" ", width)
	})
}

func (row NetworkRow) reach() string {
	if row.Server.HostPort == 0 {
		return "inside only"
	}
	return "at localhost:" + strconv.Itoa(int(row.Server.HostPort))
}

func traffic(sent, received int64) string {
	return fmt.Sprintf("↑%s ↓%s", words.Bytes(sent), words.Bytes(received))
}

// Note gives the totals.
func (n *Network) Note(th *theme.Theme) string {
	var sent, received int64
	for _, row := range n.rows {
		sent, received = sent+row.Host.Sent, received+row.Host.Received
	}
	if sent+received == 0 {
		return ""
	}
	return th.Muted.Render(traffic(sent, received))
}

// Explain lays out a row.
func (row NetworkRow) Explain(th *theme.Theme, width int) []string {
	if s := row.Server; s.Port != 0 {
		return slices.Concat(
			widget.Headline(th, "server on port "+strconv.Itoa(int(s.Port)), width),
			[]string{""},
			widget.Fact(th, "Reached", width, row.reach()),
			widget.Fact(th, "Pid", width, strconv.Itoa(s.PID)),
		)
	}
	h := row.Host
	return slices.Concat(
		widget.Headline(th, event.Printable(h.Target), width),
		[]string{""},
		widget.Fact(th, "Verdicts", width, fmt.Sprintf("%d allowed, %d denied", h.Allowed, h.Denied)),
		widget.Fact(th, "Latest", width, words.Join(string(h.Decision), event.Printable(h.Rule), h.Last.Local().Format(time.TimeOnly))),
		widget.Fact(th, "Traffic", width, words.Bytes(h.Sent)+" sent, "+words.Bytes(h.Received)+" received"),
		widget.Fact(th, "Open", width, words.Count(h.Open, "connection")),
	)
}
