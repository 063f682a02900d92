package assets

import _ "embed" // for the directive below

// Lima is the template of the VM that runs take place in on macOS.
//
//go:embed lima/belay.yaml
var Lima string
