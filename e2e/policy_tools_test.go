package e2e

import (
	"testing"

	"belay/internal/sandtest"
)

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
