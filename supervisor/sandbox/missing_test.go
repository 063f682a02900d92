package sandbox

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTheFixFitsTheMachine(t *testing.T) {
	restricted := map[string]string{"kernel.apparmor_restrict_unprivileged_userns": "1"}
	for _, c := range []struct {
		host    Host
		sysctls map[string]string
		layer   Layer
		err     unix.Errno
		want    string
	}{
		{Host{Family: []string{"ubuntu", "debian"}}, restricted, Namespaces, unix.EACCES, "belay doctor --apparmor"},
		{Host{Container: true}, restricted, Namespaces, unix.EPERM, "--security-opt"},
		{Host{}, map[string]string{"kernel.unprivileged_userns_clone": "0"}, Namespaces, unix.EPERM, "unprivileged_userns_clone=1"},
		{Host{Family: []string{"nixos"}}, nil, Namespaces, unix.ENOSPC, `boot.kernel.sysctl."user.max_user_namespaces"`},
		{Host{Container: true}, nil, FUSE, unix.ENOENT, "--device /dev/fuse"},
		{Host{}, nil, FUSE, unix.EACCES, "chmod 0666"},
		{Host{Family: []string{"rocky", "rhel"}}, nil, Landlock, unix.EOPNOTSUPP, "grubby"},
		{Host{Family: []string{"debian"}}, nil, Landlock, unix.EOPNOTSUPP, "update-grub"},
		{Host{Family: []string{"ubuntu"}}, nil, Landlock, 0, "linux-generic-hwe"},
		{Host{WSL: true}, nil, Listener, unix.EBUSY, "networkingMode=nat"},
	} {
		c.host.Sysctl = func(name string) string { return c.sysctls[name] }
		if got := c.host.Fix(c.layer, c.err); !strings.Contains(got, c.want) {
			t.Errorf("%v, %s, %v: got %q, want %q", c.host.Family, c.layer, c.err, got, c.want)
		}
	}
}
