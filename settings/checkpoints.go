package settings

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"belay/internal/yamlfile"
)

// Checkpoints holds the settings for the store. A limit of 0 is no limit.
type Checkpoints struct {
	// Dir, if set, holds the stores in place of the state folder.
	Dir Folder `yaml:"dir"`
	// Triggers are the commands that get a mark of their own: a program, or a program and one argument.
	Triggers []string `yaml:"triggers"`
	// MaxFile is the largest file that is copied without asking.
	MaxFile yamlfile.Bytes `yaml:"max_file"`
	// MaxSize, MaxAge and MaxMarks bound each workspace's store.
	MaxSize  yamlfile.Bytes `yaml:"max_size"`
	MaxAge   Age            `yaml:"max_age"`
	MaxMarks uint32         `yaml:"max_marks"`
}

func defaultCheckpoints() Checkpoints {
	return Checkpoints{
		Triggers: []string{"rm", "rmdir", "unlink", "mv", "rename", "git reset", "git checkout", "git clean", "git stash"},
		MaxFile:  1 << 30,
		MaxSize:  10 << 30,
		MaxAge:   Age(7 * day),
		MaxMarks: 1000,
	}
}

// check refuses a size that has lost its unit, under which the store would drop all that it may.
func (c Checkpoints) check() error {
	for key, size := range map[string]yamlfile.Bytes{"max_file": c.MaxFile, "max_size": c.MaxSize} {
		if size > 0 && size <= 4000 {
			return fmt.Errorf("%s is %s, in which nothing can be kept\nhint: give it a unit, as in 10GB", key, size)
		}
	}
	return nil
}

// Store is the folder of the workspace's checkpoints.
func (p Place) Store() string {
	if dir := p.Settings.Checkpoints.Dir; dir != "" {
		return filepath.Join(string(dir), ProjectID(p.Workspace))
	}
	return filepath.Join(p.Project(p.Workspace), "checkpoints")
}

// Folder is an absolute path with no symlink in it. It may be written from ~.
type Folder string

// UnmarshalText refuses a relative path, which would mean another folder in each project.
func (f *Folder) UnmarshalText(text []byte) error {
	path := string(text)
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		path = filepath.Join(os.Getenv("HOME"), rest)
	}
	switch {
	case path == "":
		*f = ""
	case filepath.IsAbs(path):
		*f = Folder(RealPath(path))
	default:
		return fmt.Errorf("%q is not a full path\nhint: start it with / or ~/", text)
	}
	return nil
}

const day = 24 * time.Hour

// Age is a length of time that may be written in days or weeks.
type Age time.Duration

// UnmarshalText reads ages such as 90min, 36h, 7d, "7 days" and 2w.
func (a *Age) UnmarshalText(text []byte) error {
	age := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	number := strings.TrimRight(age, "abcdefghijklmnopqrstuvwxyz")
	unit := map[string]time.Duration{
		"d": day, "day": day, "days": day, "w": 7 * day, "week": 7 * day, "weeks": 7 * day, "hour": time.Hour, "hours": time.Hour,
		"min": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	}[age[len(number):]]
	if n, err := strconv.ParseFloat(number, 64); err == nil && unit > 0 && n >= 0 && n*float64(unit) < math.MaxInt64 {
		*a = Age(n * float64(unit))
		return nil
	}
	// Among days and weeks, 6m is as likely to mean months, and taking it for minutes would forget nearly all.
	if _, err := strconv.ParseFloat(number, 64); err == nil && age == number+"m" {
		return fmt.Errorf("%q could be minutes or months\nhint: write %smin, or a number of days such as 180d", text, number)
	}
	d, err := time.ParseDuration(age)
	if err != nil || d < 0 {
		return fmt.Errorf("%q is not an age\nhint: write a number and a unit, such as 12h, 7d or 2w", text)
	}
	*a = Age(d)
	return nil
}
