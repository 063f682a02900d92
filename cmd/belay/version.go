package main

import "runtime/debug"

// version is the module's version, with the commit if the toolchain recorded one.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			return info.Main.Version + ", commit " + setting.Value
		}
	}
	return info.Main.Version
}
