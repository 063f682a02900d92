package policy

import (
	"fmt"
	"slices"
	"strings"

	"belay/assets"
	"belay/internal/yamlfile"
)

// Show is the policy as one YAML text: its rules in the order in which they are
// tried, each with its source, and then what a run would mount.
func (p *Policy) Show() string {
	var out strings.Builder
	fmt.Fprintf(&out, "# profile: %s\n", p.profile)
	if p.ring != "" {
		fmt.Fprintf(&out, "# ring: %s\n", p.ring)
	}
	var files []yamlfile.File[document]
	if flags := p.options; len(flags.Envelope) > 0 || flags.EnvelopeFile != "" {
		files = append(files, yamlfile.File[document]{Name: "the command line", Value: &document{Envelope: flags.Envelope, EnvelopeFile: flags.EnvelopeFile}})
	}
	for _, l := range p.layers {
		files = append(files, yamlfile.File[document]{Name: l.file, Value: &l.document})
	}
	fmt.Fprintf(&out, "version: %d\n%s", Version, yamlfile.Merged(files, "version", "extends"))
	layout := p.Layout()
	out.WriteString("# Mounts. Any other place is absent.\n")
	for _, list := range []struct {
		title string
		paths []string
	}{
		{"judged", layout.Served}, {"read-only", layout.System}, {"masked", layout.Masked}, {"caches", layout.Direct}, {"private", layout.Private},
	} {
		for _, path := range slices.Sorted(slices.Values(list.paths)) {
			fmt.Fprintf(&out, "#   %-10s %s\n", list.title, yamlfile.Quote(path))
		}
	}
	return out.String()
}

// Template is a policy to start from: it extends a profile and changes nothing.
func Template(profile string) (string, error) {
	if err := checkProfile(profile); err != nil {
		return "", err
	}
	text, err := assets.Profiles.ReadFile("profiles/template.yaml")
	return strings.Replace(string(text), "extends: default", "extends: "+profile, 1), err
}
