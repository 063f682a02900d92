package e2e

import (
	"testing"

	"belay/internal/sandtest"
)

// startSSHAgent gives the user an agent that holds a new key, ~/.ssh/id_ed25519.
func startSSHAgent(p *project) {
	p.t.Helper()
	p.Env = append(p.Env, "SSH_AUTH_SOCK="+p.Path("~/agent.sock"))
	p.Spawn(p.Command("ssh-agent", "-D", "-a", p.Path("~/agent.sock")))
	p.Until("the agent", func() bool { return p.Exists("~/agent.sock") })
	p.Sh("mkdir ~/.ssh && ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519 && until ssh-add -q ~/.ssh/id_ed25519; do :; done")
}

func TestCommitsAreSignedThroughTheSSHAgent(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, program := range []string{"git", "ssh-agent", "ssh-keygen"} {
		sandtest.NeedProgram(t, program)
	}
	p.Write("a.txt", "")
	p.Commit()
	startSSHAgent(p)
	p.Sh("git config --global gpg.format ssh && git config --global user.signingKey ~/.ssh/id_ed25519.pub")
	attempts(p, "- git commit -qS --allow-empty -m unsigned\n- cat ~/.ssh/id_ed25519").Says(`rule "ssh-agent"`)

	s := p.Screen("run", "--", "git", "commit", "-qS", "--allow-empty", "-m", "signed")
	s.See("agent.sock", "Allow? y/n")
	s.Enter("y")
	s.Wait().Want(0)
	p.Sh("git cat-file commit HEAD | grep 'BEGIN SSH SIGNATURE'")
}

func TestVimDoesNotComplainOfItsHistory(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "vim")
	p.Write("~/.vimrc", "set nocompatible\n")
	for range 2 {
		p.Run(`vim --not-a-term -c 'normal ix' -c wq a.txt </dev/null`).Want(0).Omits("viminfo", "belay:")
	}
}

func TestNpmWorksBesideATokenThatItCannotRead(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sandtest.NeedProgram(t, "npm")
	p.Write("~/.npmrc", "registry=http://mirror.test/\n")
	p.Run("npm config get registry").Want(0).Says("mirror.test")
	p.Write("~/.npmrc", "//mirror.test/:_authToken=s3cr3t\n")
	attempts(p, "+ npm init -y\n- cat ~/.npmrc").Omits("s3cr3t")
}
