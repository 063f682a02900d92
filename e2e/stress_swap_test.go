//go:build stress

package e2e

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"belay/internal/churn"
)

// Threads inside swap "in" and what it holds, and the test swaps "out" from outside,
// where no lock of belay's or of the mount's can hold it up.
func TestStressSwaps(t *testing.T) {
	p := newProject(t)
	for _, name := range []string{"in/file", "in/sub/file", "out/file", "out/sub/file", "moved/sub/file", "file"} {
		p.Write(name, "plain")
	}
	for _, name := range []string{"file", "victim", "sub/file", "sub/victim"} {
		p.Write("~/private/"+name, "secret outside")
		p.Write("closed/"+name, "secret inside")
	}
	p.Write("~/file", "secret in home")
	p.Write(".env", "secret of the project")
	for link, target := range map[string]string{
		"in.other": p.Path("~/private"), "out.other": "../private", "in/sub.other": "../closed", "out/sub.other": "../closed", "file.other": ".env",
	} {
		must(t, os.Symlink(target, p.Path(link)))
	}
	before := map[string]churn.Picture{"~/private": pictureOf(p, "~/private"), "closed": pictureOf(p, "closed")}

	length := durationSetting(t, "BELAY_TEST_SWAPPING", time.Minute)
	rules := withPolicy(p, "options: {mass_delete: 0}\nfiles: [{paths: [closed, 'closed/**'], decision: deny}]\n")
	run := p.Start("run", rules, "--", "stressor", "swap", length.String())
	var outside sync.WaitGroup
	swapsOutside := 0
	outside.Go(func() {
		for ; !closed(run.done); time.Sleep(200 * time.Microsecond) {
			for _, name := range []string{"out", "out/sub"} {
				if unix.Renameat2(unix.AT_FDCWD, p.Path(name), unix.AT_FDCWD, p.Path(name+".other"), unix.RENAME_EXCHANGE) == nil {
					swapsOutside++
				}
			}
		}
	})
	time.Sleep(length)
	out := run.Wait().Want(0).Stdout
	outside.Wait()

	var swaps, reads, denials int
	if _, err := fmt.Sscanf(out, "%d swaps, %d reads, %d denials", &swaps, &reads, &denials); err != nil || min(swaps, reads, denials, swapsOutside) < 100 {
		t.Errorf("too little raced: %s", out)
	}
	t.Logf("%d swaps outside, and inside %s", swapsOutside, out)
	for dir, want := range before {
		if diff := pictureOf(p, dir).Differences(want); diff != "" {
			t.Errorf("%s has changed:\n%s", dir, diff)
		}
	}
	checkpointHolds(p, "~/file", "secret in home")
	if p.Exists("taken") {
		t.Error("a closed file was moved")
	}
}
