package gateway

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const hostProcNet = "/proc/self/net"

// tableRow is one TCP socket of a network namespace.
type tableRow struct {
	local     netip.AddrPort
	listening bool
	// held is false once no process has the socket open.
	held  bool
	inode uint64
}

// table reads a namespace's TCP sockets. The kernel lists the listeners first.
func table(procNet string, listenersOnly bool) iter.Seq[tableRow] {
	read := func(name string, yield func(tableRow) bool) bool {
		file, err := os.Open(filepath.Join(procNet, name))
		if err != nil {
			return true
		}
		defer file.Close()
		for lines := bufio.NewScanner(file); lines.Scan(); {
			row, ok := parseRow(lines.Text())
			if ok && listenersOnly && !row.listening {
				break
			}
			if ok && !yield(row) {
				return false
			}
		}
		return true
	}
	return func(yield func(tableRow) bool) { _ = read("tcp", yield) && read("tcp6", yield) }
}

func parseRow(line string) (tableRow, bool) {
	const local, state, inode = 1, 3, 9
	fields := strings.Fields(line)
	if len(fields) <= inode {
		return tableRow{}, false
	}
	words, portText, _ := strings.Cut(fields[local], ":")
	raw, errAddr := hex.DecodeString(words)
	port, errPort := strconv.ParseUint(portText, 16, 16)
	// The address is printed as 32-bit words in the machine's byte order.
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	addr, ok := netip.AddrFromSlice(raw)
	row := tableRow{local: netip.AddrPortFrom(addr.Unmap(), uint16(port)), listening: fields[state] == "0A", held: fields[inode] != "0"}
	row.inode, _ = strconv.ParseUint(fields[inode], 10, 64)
	return row, ok && errAddr == nil && errPort == nil
}

// listensOn reports whether a server takes connections on that port of the loopback.
func listensOn(procNet string, port uint16) bool {
	for row := range table(procNet, true) {
		if row.local.Port() == port && isLocal(row.local.Addr()) {
			return true
		}
	}
	return false
}

func holdsSocket(procNet string, local netip.AddrPort) bool {
	for row := range table(procNet, false) {
		if row.local == local && row.held {
			return true
		}
	}
	return false
}
