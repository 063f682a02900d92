package posix

import "testing"

func TestWindowsPathsAreNamedAsInWSL(t *testing.T) {
	for native, name := range map[string]string{
		`C:\Users\Ann\my app`: "/mnt/c/Users/Ann/my app", `D:\`: "/mnt/d", `src\a.go`: "src/a.go", `\opt`: "/opt", `\mnt\data`: "/mnt/data",
		`\\server\share\app`: "/mnt/unc/server/share/app", `\\server\share`: "/mnt/unc/server/share", "": "",
	} {
		if from, back := FromWindows(native), toWindows(name); from != name || back != native {
			t.Errorf("%s is %s, and %s is %s", native, from, name, back)
		}
	}
	for _, above := range []string{"/", "/usr", "/mnt", "/mnt/unc", "/mnt/unc/server"} {
		if got := toWindows(above); got != `\` {
			t.Errorf("%s is %s", above, got)
		}
	}
}

func FuzzConvertingTwiceChangesNothing(f *testing.F) {
	f.Add(`C:\a`)
	f.Add("/mnt/c")
	f.Fuzz(func(t *testing.T, text string) {
		if once := FromWindows(text); FromWindows(once) != once {
			t.Errorf("%q is %q", text, once)
		}
		if once := toWindows(text); toWindows(once) != once {
			t.Errorf("%q is %q", text, once)
		}
	})
}
