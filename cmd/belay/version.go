package main

import "runtime/debug"

// release is set by packaging/dist. The toolchain does not find the commit in every kind of checkout.
var release string

// version is the module's version, with the commit if the toolchain recorded one.
func version() string {
	if release != "" {
		return release
	}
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
