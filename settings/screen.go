package settings

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Screen holds the settings for the screen.
type Screen struct {
	// Prefix is the key that leads to belay's own keys.
	Prefix Prefix `yaml:"prefix"`
	Theme  Theme  `yaml:"theme"`
}

func defaultScreen() Screen { return Screen{Prefix: `ctrl+\`, Theme: ThemeAuto} }

// Prefix is a keystroke in the form ctrl+a, alt+a or f1.
type Prefix string

// UnmarshalText also takes the spellings of tmux and of menus: C-a, ^A, Ctrl-A.
func (p *Prefix) UnmarshalText(text []byte) error {
	name := strings.ToLower(strings.Join(strings.Fields(string(text)), ""))
	modifier, key := "", name
	if i := strings.IndexAny(name, "+-"); i > 0 {
		modifier, key = name[:i], name[i+1:]
	} else if rest, ok := strings.CutPrefix(name, "^"); ok {
		modifier, key = "ctrl", rest
	}
	oneOf := func(set string) bool { return len(key) == 1 && strings.Contains(set, key) }
	number, _ := strconv.Atoi(strings.TrimPrefix(key, "f"))
	switch {
	// Ctrl+C is the agent's, and H, I, J, M and [ are Backspace, Tab, Enter and Esc to a terminal.
	case slices.Contains([]string{"ctrl", "control", "c"}, modifier) && (oneOf(`abdefgklnopqrstuvwxyz\]`) || key == "space"):
		*p = Prefix("ctrl+" + key)
	case slices.Contains([]string{"alt", "meta", "m"}, modifier) && oneOf("abcdefghijklmnopqrstuvwxyz0123456789"):
		*p = Prefix("alt+" + key)
	case modifier == "" && number >= 1 && number <= 12 && key == "f"+strconv.Itoa(number):
		*p = Prefix(key)
	default:
		return fmt.Errorf("%q cannot be the prefix key\nhint: use ctrl+ with a letter (not c, h, i, j or m), \\, ] or space; alt+ with a letter or digit; or f1 to f12", text)
	}
	return nil
}

// Theme says which background the screen's colours are chosen for.
type Theme string

// The themes. ThemeAuto asks the terminal.
const (
	ThemeAuto  Theme = "auto"
	ThemeDark  Theme = "dark"
	ThemeLight Theme = "light"
)

// UnmarshalText takes a theme's name in any letter case.
func (t *Theme) UnmarshalText(text []byte) error {
	name := Theme(strings.ToLower(strings.TrimSpace(string(text))))
	if name != ThemeAuto && name != ThemeDark && name != ThemeLight {
		return fmt.Errorf("%q is not a theme\nhint: use auto, dark or light", text)
	}
	*t = name
	return nil
}
