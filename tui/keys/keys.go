// Package keys is the one table of the screen's keys. Input is looked up in it,
// and the footer, the help page and docs/keys.md are made from it. Start with Group.
package keys

import (
	"slices"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"
)

// Action is what a key does.
type Action int

// Key is one row of the table.
type Key struct {
	Action Action
	// Names are the keystrokes, as bubbletea spells them. Hints show the first.
	Names []string
	// Hint is a word or two for the footer, and Help a phrase for the help page.
	Hint, Help string
}

// Group is the keys that work in one place.
type Group struct {
	Title string
	// When says where the group applies.
	When string
	Keys []Key
}

// Find returns what the key does in this group, or None.
func (g Group) Find(msg tea.KeyPressMsg) Action {
	name := Name(msg)
	for _, k := range g.Keys {
		if slices.Contains(k.Names, name) {
			return k.Action
		}
	}
	return None
}

// Hint is the footer's entry for an action, which must be in the group.
func (g Group) Hint(action Action) key.Binding {
	k := g.Keys[slices.IndexFunc(g.Keys, func(k Key) bool { return k.Action == action })]
	return key.NewBinding(key.WithKeys(k.Names...), key.WithHelp(Label(k.Names[0]), k.Hint))
}

// HintAs is Hint in words that fit the moment.
func (g Group) HintAs(action Action, words string) key.Binding {
	hint := g.Hint(action)
	hint.SetHelp(hint.Help().Key, words)
	return hint
}

// Labels lists a row's keys as people read them.
func (k Key) Labels() []string {
	labels := make([]string, len(k.Names))
	for i, name := range k.Names {
		labels[i] = Label(name)
	}
	return labels
}

// Label is a keystroke as people read it.
func Label(name string) string {
	switch name {
	case "up":
		return "↑"
	case "down":
		return "↓"
	case "left":
		return "←"
	case "right":
		return "→"
	case "pgdown":
		return "pgdn"
	}
	return name
}

// Name spells a keystroke the same whichever protocol carried it, and on
// whichever part of the keyboard it was typed.
func Name(msg tea.KeyPressMsg) string {
	msg.Mod &^= tea.ModCapsLock | tea.ModNumLock
	if msg.Code == tea.KeyKpEnter {
		msg.Code = tea.KeyEnter
	}
	if msg.Mod&^tea.ModShift != 0 {
		return msg.Keystroke()
	}
	return msg.String()
}

// IsModifier reports whether the key is Shift or its like, pressed alone.
func IsModifier(msg tea.KeyPressMsg) bool {
	return msg.Code >= tea.KeyLeftShift && msg.Code <= tea.KeyIsoLevel5Shift ||
		msg.Code == tea.KeyCapsLock || msg.Code == tea.KeyNumLock
}
