package policy

func (p *Policy) compileClipboard(*scope) error {
	p.clipboard = noMatch
	for _, l := range p.layers {
		if l.Clipboard != "" {
			p.clipboard = Verdict{
				Decision: l.Clipboard, Rule: "clipboard", Source: l.file,
				Reason: "what is on the clipboard may later be pasted into a shell outside",
			}
			break
		}
	}
	return nil
}
