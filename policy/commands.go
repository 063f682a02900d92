package policy

import "belay/policy/command"

// world lets the command rules weigh deletions by the facts.
type world struct{ facts Facts }

func (w world) Loss(paths []string) command.Loss {
	return command.Loss(w.facts.Loss(paths))
}

func worldOf(f Facts) command.World {
	if f == nil {
		return nil
	}
	return world{f}
}

func judgeCommand(set *command.Set, c Command, f Facts) Verdict {
	return verdictOf(set.Judge(command.Exec{Program: c.Program, Called: c.Called, Argv: c.Argv, Dir: c.Dir, Ancestors: c.Ancestors}, worldOf(f)))
}

func judgeCommandText(set *command.Set, text, dir string, f Facts) Verdict {
	return verdictOf(set.JudgeText(text, dir, worldOf(f)))
}

func verdictOf(f command.Finding) Verdict {
	return Verdict{
		Decision: Decision(f.Decision), Rule: f.Rule, Source: f.Source, Category: f.Category, Reason: f.Reason,
		Instead: f.Instead, Detail: f.Detail, Factor: Factor(f.Factor), Defer: f.Defer, Act: f.Act,
		Quiet: f.Quiet, Weighed: f.Weighed,
	}
}
