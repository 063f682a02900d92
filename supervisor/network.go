package supervisor

import (
	"context"
	"net/netip"

	"belay/supervisor/gate"
)

func (r *Run) connect(context.Context, int, int, netip.AddrPort) gate.Answer {
	return gate.Answer{Continue: true}
}

func (r *Run) send(context.Context, int, netip.AddrPort) gate.Answer {
	return gate.Answer{Continue: true}
}

func (r *Run) listen(context.Context, int, int) gate.Answer { return gate.Answer{Continue: true} }
