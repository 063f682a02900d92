package supervisor

import (
	"os"

	"golang.org/x/sys/unix"

	"belay/supervisor/gate"
	"belay/supervisor/inner"
	"belay/supervisor/mcp"
	"belay/supervisor/sandbox"
)

// openInner lists what a belay inside the run may ask for.
func (r *Run) openInner() error {
	r.inner.Dir = r.place.State
	r.inner.Handlers = map[inner.Verb]inner.Handler{
		mcp.Verb:  r.serveWrapper,
		verbSpawn: r.serveSpawn,
		verbWASM:  r.serveWASM,
	}
	r.onClose(r.inner.Close)
	return nil
}

// provideBinary puts belay itself into the sandbox, beside the opener.
func provideBinary(spec *sandbox.Spec) {
	if self, err := os.Executable(); err == nil && runnable(self) == nil {
		spec.Files[inner.Binary] = sandbox.File{Source: self}
	}
}

func (r *Run) connectInner(pid, fd int) gate.Answer {
	if r.inner.Connect(r.ctx, pid, fd) != nil {
		return gate.Answer{Errno: unix.ECONNREFUSED}
	}
	return gate.Answer{}
}
