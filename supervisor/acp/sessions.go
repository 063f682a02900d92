package acp

import "slices"

// maxSessions is how many are remembered.
const maxSessions = 256

// sessions are those that the editor has opened, the one used last at the end.
type sessions []session

type session struct {
	id, cwd string
	// busy is set during a turn.
	busy bool
}

// open is called with the lock held.
func (r *relay) open(id, cwd string) {
	r.sessions = slices.DeleteFunc(r.sessions, func(s session) bool { return s.id == id })
	r.sessions = append(r.sessions[max(0, len(r.sessions)+1-maxSessions):], session{id: id, cwd: cwd})
	r.wake()
}

func (r *relay) wake() {
	select {
	case r.opened <- struct{}{}:
	default:
	}
}

func (all sessions) index(id string) int {
	return slices.IndexFunc(all, func(s session) bool { return s.id == id })
}

func (all sessions) begin(id string) {
	if i := all.index(id); i >= 0 {
		s := all[i]
		s.busy = true
		copy(all[i:], all[i+1:])
		all[len(all)-1] = s
	}
}

func (all sessions) end(id string) {
	if i := all.index(id); i >= 0 {
		all[i].busy = false
	}
}

// watched is the session that the user is likeliest to be looking at. Which one a process works for is not known.
func (all sessions) watched() (id string, ok bool) {
	for _, s := range slices.Backward(all) {
		if s.busy {
			return s.id, true
		}
	}
	if len(all) == 0 {
		return "", false
	}
	return all[len(all)-1].id, true
}

// cwd is a session's folder. An agent may have sessions of its own making, for sub-agents.
func (r *relay) cwd(id string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := r.sessions.index(id); i >= 0 && r.sessions[i].cwd != "" {
		return r.sessions[i].cwd
	}
	return r.Workspace
}
