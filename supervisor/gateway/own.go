package gateway

import (
	"net"
	"net/netip"
	"slices"

	"belay/internal/ownport"
	"belay/policy"
)

// keepOff refuses a connection to a port on which some belay takes approvals,
// if any of the addresses is this machine's.
func (g *Gateway) keepOff(r policy.Request, addrs ...netip.Addr) error {
	if !ownport.Held(r.Port) || !slices.ContainsFunc(addrs, isThisMachine) {
		return nil
	}
	return g.refuse(r, policy.Verdict{Rule: "approvals", Reason: "belay takes approvals on that port, and no rule opens it"})
}

func isThisMachine(addr netip.Addr) bool {
	addr = addr.Unmap()
	own, err := net.InterfaceAddrs()
	return err != nil || isLocal(addr) || slices.ContainsFunc(own, func(each net.Addr) bool {
		prefix, ok := each.(*net.IPNet)
		return ok && prefix.IP.Equal(addr.AsSlice())
	})
}
