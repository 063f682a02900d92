// Package theme holds the colours, borders and text fitting that all of belay's
// screens share. Start with New.
package theme

import (
	"image/color"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
)

// Theme is a set of styles for one terminal. Text keeps the terminal's own
// foreground and background, and no meaning rests on colour alone.
type Theme struct {
	Dark    bool
	Profile colorprofile.Profile

	Text, Strong, Muted lipgloss.Style
	// Accent marks keys, titles and whatever has the focus.
	Accent lipgloss.Style
	// Good, Warn and Bad stand for allowed or added, asked or changed, and denied or removed.
	Good, Warn, Bad lipgloss.Style
	Border          lipgloss.Style
	// Selected is the row under the cursor, and Bar the status line. Apply them with Fill.
	Selected, Bar lipgloss.Style
	// The badges are solid labels.
	AccentBadge, WarnBadge, BadBadge lipgloss.Style
	// The backgrounds of a diff's lines, and of the words that changed within them.
	AddedLine, RemovedLine, AddedWord, RemovedWord lipgloss.Style
}

// New returns the theme for a dark or light terminal that shows the profile's colours.
func New(dark bool, profile colorprofile.Profile) Theme {
	t := Theme{Dark: dark, Profile: profile}
	plain := lipgloss.NewStyle()
	t.Text, t.Strong = plain, plain.Bold(true)
	if profile <= colorprofile.ASCII {
		t.Muted, t.Border = plain.Faint(true), plain.Faint(true)
		t.Accent, t.Good, t.Warn, t.Bad = t.Strong, plain, t.Strong, t.Strong
		t.Selected, t.Bar = plain.Reverse(true), plain
		badge := t.Strong.Reverse(true)
		t.AccentBadge, t.WarnBadge, t.BadBadge = badge, badge, badge
		t.AddedWord, t.RemovedWord = plain.Reverse(true), plain.Reverse(true)
		return t
	}

	accent := t.pick("#0b63c4", "#6cb6ff", lipgloss.Blue)
	good := t.pick("#1a7f37", "#6bc46d", lipgloss.Green)
	warn := t.pick("#9a6700", "#f0b849", lipgloss.Yellow)
	bad := t.pick("#cf222e", "#f47067", lipgloss.Red)
	t.Accent, t.Good = plain.Foreground(accent), plain.Foreground(good)
	t.Warn, t.Bad = plain.Foreground(warn), plain.Foreground(bad)
	t.Muted = plain.Foreground(t.pick("#656d76", "#8b949e", lipgloss.BrightBlack))
	t.Border = plain.Foreground(t.pick("#b8c0c8", "#484f58", lipgloss.BrightBlack))
	badge := t.Strong.Foreground(t.pick("#ffffff", "#14181d", lipgloss.Black))
	t.AccentBadge, t.WarnBadge, t.BadBadge = badge.Background(accent), badge.Background(warn), badge.Background(bad)

	if profile == colorprofile.ANSI {
		// Sixteen colours hold no tint that text stays legible on.
		t.Muted, t.Selected = plain.Faint(true), plain.Reverse(true)
		t.AddedWord, t.RemovedWord = t.Good.Reverse(true), t.Bad.Reverse(true)
		return t
	}
	t.Selected = t.tint("#d6e8fb", 153, "#263b55", 238)
	t.Bar = t.tint("#e9ecef", 254, "#262c34", 236)
	t.AddedLine = t.tint("#e2f8e6", 194, "#17301f", 22)
	t.RemovedLine = t.tint("#ffebe9", 224, "#3a1d20", 52)
	t.AddedWord = t.tint("#abeebc", 157, "#245c33", 28)
	t.RemovedWord = t.tint("#ffc1bf", 217, "#772b2f", 88)
	return t
}

// Color is the nearest colour to c that the terminal shows, if it shows any.
func (t Theme) Color(c color.Color) color.Color {
	if t.Profile <= colorprofile.ASCII {
		return lipgloss.NoColor{}
	}
	return t.Profile.Convert(c)
}

func (t Theme) pick(light, dark string, basic color.Color) color.Color {
	switch {
	case t.Profile == colorprofile.ANSI:
		return basic
	case t.Dark:
		return t.Color(lipgloss.Color(dark))
	default:
		return t.Color(lipgloss.Color(light))
	}
}

// tint is a background. Its stand-ins among 256 colours are named, since the
// nearest one to a faint tint is a grey.
func (t Theme) tint(light string, light256 lipgloss.ANSIColor, dark string, dark256 lipgloss.ANSIColor) lipgloss.Style {
	exact, indexed := light, light256
	if t.Dark {
		exact, indexed = dark, dark256
	}
	if t.Profile == colorprofile.ANSI256 {
		return lipgloss.NewStyle().Background(indexed)
	}
	return lipgloss.NewStyle().Background(lipgloss.Color(exact))
}
