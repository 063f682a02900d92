package supervisor

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"belay/policy"
	"belay/supervisor/event"
	"belay/supervisor/sandbox"
)

const (
	// opener is the sandbox's browser. It does nothing: belay takes the link from its exec.
	openerDir = "/run/belay/bin"
	opener    = openerDir + "/xdg-open"

	maxLink         = 4096
	maxWaitingLinks = 3
)

// provideOpener makes the opener what programs find by BROWSER or as xdg-open.
func (r *Run) provideOpener(spec *sandbox.Spec) {
	spec.Files[opener] = sandbox.File{Mode: 0o755, Content: "#!/bin/sh\n# belay offers the link to the user.\n"}
	spec.Env = setEnv(spec.Env, "BROWSER", opener)
	if path := getEnv(spec.Env, "PATH", ""); path != "" && len(r.policy.Load().Options().Path) == 0 {
		spec.Env = setEnv(spec.Env, "PATH", openerDir+":"+path)
	}
}

// link is an address that a program wants a browser to open.
type link struct {
	*url.URL
	// port is the server inside that the browser will come to, or 0.
	port uint16
	// callback says that it comes by a redirect, so that only the same number on the host will do.
	callback bool
}

func parseLink(text string) (link, error) {
	u, err := url.Parse(text)
	switch {
	case len(text) > maxLink:
		return link{}, fmt.Errorf("the link is longer than %d bytes", maxLink)
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return link{}, errors.New("only http and https links can be opened")
	case u.User != nil:
		return link{}, errors.New("a user name in a link hides where it leads")
	}
	if port := loopbackPort(u); port != 0 {
		return link{URL: u, port: port}, nil
	}
	if back, err := url.Parse(u.Query().Get("redirect_uri")); err == nil {
		return link{URL: u, port: loopbackPort(back), callback: true}, nil
	}
	return link{URL: u}, nil
}

func loopbackPort(u *url.URL) uint16 {
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	if err != nil || !slices.Contains([]string{"localhost", "127.0.0.1", "::1", "0.0.0.0"}, u.Hostname()) {
		return 0
	}
	return uint16(port)
}

// offerLink asks the user about the link in an exec of the opener. The exec
// goes on meanwhile, as a real one would: agents wait for their callback.
func (r *Run) offerLink(pid int, c policy.Command) {
	if c.Program != opener || len(c.Argv) < 2 {
		return
	}
	request := policy.Request{Kind: policy.KindLink, Op: policy.OpOpen, Name: c.Argv[len(c.Argv)-1]}
	if status, err := r.box.Status(pid); err == nil {
		request.PID = status.Parent // the opener itself is gone before anyone answers
	}
	verdict := policy.Verdict{Decision: policy.Ask, Rule: "links", Reason: "your browser runs outside the sandbox, with your logins"}
	l, err := parseLink(request.Name)
	if waiting := r.waitingLinks.Add(1); err == nil && waiting > maxWaitingLinks {
		err = errors.New("other links are waiting for an answer")
	}
	switch {
	case err != nil:
		verdict = policy.Verdict{Decision: policy.Deny, Rule: "links", Reason: err.Error(), Fixed: true}
	case l.port != 0:
		verdict.Detail = fmt.Sprintf("the browser may then reach port %d inside", l.port)
	}
	offer := func() {
		defer r.waitingLinks.Add(-1)
		if outcome, _ := r.settle(r.ctx, request, verdict); !outcome.Permits() {
			return
		}
		if err := r.openLink(l); err != nil {
			r.notice(event.KindRun, policy.OpOpen, err.Error())
		}
	}
	if err == nil && r.hasApprover() {
		go offer()
	} else {
		offer()
	}
}

func (r *Run) openLink(l link) error {
	if l.port != 0 {
		hostPort, err := r.Network().Publish(l.port)
		switch {
		case err != nil:
			return err
		case !l.callback:
			l.Host = net.JoinHostPort(l.Hostname(), strconv.Itoa(int(hostPort)))
		case hostPort != l.port:
			r.Network().Unpublish(l.port)
			return fmt.Errorf("the link was not opened: its answer comes to port %d, which another program has; stop that one and sign in again", l.port)
		}
	}
	failed := func() {
		if r.ctx.Err() == nil {
			r.notice(event.KindRun, policy.OpOpen, "the browser failed, so open the link yourself: "+l.String())
		}
	}
	if err := OpenBrowser(l.String(), r.info.Workspace, failed); err != nil {
		return fmt.Errorf("found no browser, so open the link yourself: %s", l)
	}
	return nil
}

// OpenBrowser runs the first of BROWSER's commands that exists, or xdg-open. None is taken from the workspace.
// It calls failed, later, if the browser does.
func OpenBrowser(address, workspace string, failed func()) (err error) {
	for _, command := range append(strings.Split(os.Getenv("BROWSER"), ":"), "xdg-open", "wslview") {
		words := strings.Fields(command)
		if len(words) == 0 || strings.Contains(words[0], "/") && words[0][0] != '/' {
			continue
		}
		if words[0], err = FindProgram(words[0], os.Getenv("PATH"), workspace); err != nil {
			continue
		}
		if i := slices.Index(words, "%s"); i > 0 {
			words[i] = address
		} else {
			words = append(words, address)
		}
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
		if err = cmd.Start(); err == nil {
			go func() {
				if cmd.Wait() != nil {
					failed()
				}
			}()
			return nil
		}
	}
	return err
}
