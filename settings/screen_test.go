package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadScreen(t *testing.T, line string) (Screen, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config.yaml"), []byte("version: 1\nscreen:\n  "+line+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := Load(Dirs{Config: dir})
	return s.Screen, err
}

func TestScreenSpellings(t *testing.T) {
	for line, want := range map[string]Screen{
		`prefix: ctrl+\`:     {`ctrl+\`, ThemeAuto},
		`prefix: Ctrl + A`:   {"ctrl+a", ThemeAuto},
		`prefix: C-b`:        {"ctrl+b", ThemeAuto},
		`prefix: ^G`:         {"ctrl+g", ThemeAuto},
		`prefix: ctrl-Space`: {"ctrl+space", ThemeAuto},
		`prefix: M-1`:        {"alt+1", ThemeAuto},
		`prefix: F12`:        {"f12", ThemeAuto},
		`theme: Light`:       {`ctrl+\`, ThemeLight},
	} {
		if got, err := loadScreen(t, line); err != nil || got != want {
			t.Errorf("%s: got %v, %v", line, got, err)
		}
	}
}

func TestScreenRefusesKeysThatTypingNeeds(t *testing.T) {
	for _, line := range []string{"prefix: a", "prefix: ctrl+c", "prefix: ctrl+m", "prefix: f13", "prefix: 5", "prefix: ctrl+ab", "theme: blue"} {
		if _, err := loadScreen(t, line); err == nil || !strings.Contains(err.Error(), "hint: use") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
