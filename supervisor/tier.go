package supervisor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"belay/internal/posix"
	"belay/policy"
	"belay/settings"
	"belay/supervisor/event"
	"belay/supervisor/sandbox"
)

// Offer is a reduced tier, put to the user before it is used.
type Offer struct {
	Tier    string
	Missing []*sandbox.MissingError
	// Gaps says what the tier does not hold, of the loaded policy and in general.
	Gaps []string
}

// Choice is the user's answer to an Offer.
type Choice int

// The choices. Decline is the zero value.
const (
	Decline Choice = iota
	AcceptOnce
	AcceptAlways
)

// chooseTier finds what the machine offers once the full sandbox has failed, and
// returns it if the user accepts it. lacked is that failure.
func (r *Run) chooseTier(lacked *sandbox.MissingError) error {
	if lacked.Layer == sandbox.FUSE {
		r.awaitFUSE(r.place.Settings.Sandbox.LateFUSE)
	}
	found := sandbox.Probe()
	if found.Unusable != nil {
		return found.Unusable
	}
	r.tier, r.info.Tier = found.Tier, found.Tier.String()
	if r.tier.Full() {
		return nil
	}
	offer := Offer{Tier: r.info.Tier, Missing: found.Missing}
	if r.tier.NoFUSE {
		rules := r.policy.Load()
		if r.tier.Shared && rules.Options().EmptyWorkspace {
			return fmt.Errorf("an empty workspace takes a user namespace, and belay %w", lacked)
		}
		r.outline = rules.Outline(r.facts)
		offer.Gaps = rules.Unheld(r.outline, !r.tier.Shared)
	}
	offer.Gaps = append(offer.Gaps, r.tier.Gaps()...)
	if err := r.accept(offer); err != nil {
		return err
	}
	for _, missing := range found.Missing {
		r.Emit(event.Event{Kind: event.KindRun, Op: "tier", Target: "reduced tier " + offer.Tier, Reason: missing.Cause, Instead: missing.Fix})
	}
	for _, gap := range offer.Gaps {
		r.notice(event.KindRun, "gap", gap)
	}
	return nil
}

func (r *Run) accept(offer Offer) error {
	if r.options.Reduced || r.place.Settings.Sandbox.Reduced || r.place.Accepts(offer.Tier) {
		return nil
	}
	choice := Decline
	if r.options.AskTier != nil {
		choice = r.options.AskTier(offer)
	}
	switch choice {
	case AcceptOnce:
		return nil
	case AcceptAlways:
		file, err := r.place.AcceptTier(offer.Tier)
		if err == nil {
			r.notice(event.KindRun, "tier", "your choice is saved; delete "+file+" to be asked again")
		}
		return err
	default:
		var causes []error
		for _, missing := range offer.Missing {
			causes = append(causes, missing)
		}
		return fmt.Errorf("%w\nhint: or accept the weaker tier %s with --reduced; `belay doctor` says what it holds", errors.Join(causes...), offer.Tier)
	}
}

// awaitFUSE gives a late device its chance, as on a VM restored from a snapshot.
func (r *Run) awaitFUSE(late settings.LateFUSE) {
	if late.Marker == "" && len(late.Enable) == 0 {
		return
	}
	err := enableFUSE(late, r.place)
	if err == nil {
		if found := sandbox.Probe(); len(found.Missing) > 0 && found.Tier.NoFUSE {
			err = errors.New(found.Missing[0].Cause)
		}
	}
	if err != nil {
		r.Emit(event.Event{Kind: event.KindRun, Op: "late-fuse", Target: "FUSE did not turn up", Reason: err.Error(), Decision: policy.Deny, Fixed: true})
		return
	}
	r.notice(event.KindRun, "late-fuse", "FUSE turned up, and is in use")
}

func enableFUSE(late settings.LateFUSE, place settings.Place) error {
	ctx, cancel := context.WithTimeout(context.Background(), late.Wait)
	defer cancel()
	for _, err := os.Stat(late.Marker); late.Marker != "" && err != nil; _, err = os.Stat(late.Marker) {
		if ctx.Err() != nil {
			return fmt.Errorf("%s did not appear within %v", late.Marker, late.Wait)
		}
		time.Sleep(20 * time.Millisecond)
	}
	if len(late.Enable) == 0 {
		return nil
	}
	program, err := FindProgram(late.Enable[0], os.Getenv("PATH"), place.Workspace)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, late.Enable[1:]...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", late.Enable[0], err, event.Shorten(strings.TrimSpace(string(output)), maxLabel))
	}
	return nil
}

// maxCovers bounds the mounts that stand in for FUSE.
const maxCovers = 5000

// fitOutline puts the outline's trees in the place of the served ones.
func (r *Run) fitOutline(spec *sandbox.Spec) error {
	o, layout := r.outline, &spec.Layout
	layout.Served = nil
	layout.Direct = append(layout.Direct, o.Write...)
	layout.System = slices.Concat(layout.System, o.Read)
	if r.tier.Shared {
		// A hole would make all around it unable to take new files, so only belay's own folders get one.
		holes := slices.DeleteFunc(slices.Clone(o.Closed), func(path string) bool { return posix.WithinAny(path, o.Write) })
		layout.Masked = slices.Concat(layout.Masked, holes, r.loading.Hidden)
		return r.useOwnTemp(spec)
	}
	if n := len(o.Write) + len(o.Read) + len(o.Closed); n > maxCovers {
		return fmt.Errorf("without FUSE this policy takes %d mounts, and the limit is %d\nhint: write rules for whole folders, or get FUSE: see `belay doctor`", n, maxCovers)
	}
	layout.Masked = append(layout.Masked, o.Closed...)
	if !posix.WithinAny(r.place.Home, slices.Concat(o.Write, o.Read)) {
		// Programs make temporary files beside their settings.
		layout.Private = append(layout.Private, r.place.Home)
	}
	maps.Copy(spec.Links, o.Links)
	return nil
}

// useOwnTemp stands in for a private /tmp.
func (r *Run) useOwnTemp(spec *sandbox.Spec) error {
	dir, err := os.MkdirTemp("", "belay-")
	if err != nil {
		return fmt.Errorf("make the run's temporary folder: %w", err)
	}
	dir = settings.RealPath(dir)
	r.onClose(func() error {
		_ = os.RemoveAll(dir) // What the agent made read-only stays for the system's own clean-up.
		return nil
	})
	spec.Layout.Direct = append(spec.Layout.Direct, dir)
	for _, name := range []string{"TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_TMPDIR"} {
		spec.Env = setEnv(spec.Env, name, dir)
	}
	return nil
}
