package settings

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func loadCheckpoints(t *testing.T, keys string) (Checkpoints, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config.yaml"), []byte("version: 1\ncheckpoints: {"+keys+"}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := Load(Dirs{Config: dir})
	return s.Checkpoints, err
}

func TestCheckpointSettings(t *testing.T) {
	t.Setenv("HOME", "/nowhere/me")
	got, err := loadCheckpoints(t, "dir: ~/stores/, triggers: [shred, git rebase], max_file: 1.5 GB, max_age: 2 weeks")
	if err != nil || got.Dir != "/nowhere/me/stores" || !slices.Equal(got.Triggers, []string{"shred", "git rebase"}) ||
		got.MaxFile != 3<<29 || got.MaxAge != Age(14*day) || got.MaxSize != 10<<30 || got.MaxMarks != 1000 {
		t.Errorf("got %+v, %v", got, err)
	}
	for keys, want := range map[string]string{
		"dir: stores":      "not a full path",
		"max_age: 7":       "such as 12h, 7d or 2w",
		"max_age: -1d":     "not an age",
		"max_age: 1e9w":    "not an age",
		"max_size: plenty": "not a size",
		"max_age: 6M":      "minutes or months",
		"max_size: 10":     "give it a unit",
		"max_file: 500":    "give it a unit",
		"max_marks: -1":    "max_marks",
	} {
		if _, err := loadCheckpoints(t, keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}

func TestAges(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "90min": 90 * time.Minute, "1h30m": 90 * time.Minute, "1.5D": 36 * time.Hour, "7 days": 7 * day} {
		var age Age
		if err := age.UnmarshalText([]byte(text)); err != nil || time.Duration(age) != want {
			t.Errorf("%q: got %v, %v", text, age, err)
		}
	}
}
