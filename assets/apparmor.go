package assets

import _ "embed" // for the directive below

// AppArmor is the profile that gives the packaged belay its user namespace.
//
//go:embed apparmor/belay
var AppArmor string
