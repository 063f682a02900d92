//go:build linux

package main

import "github.com/spf13/cobra"

// agentCommands run the known agents. Every argument is the agent's own.
func agentCommands() []*cobra.Command {
	var commands []*cobra.Command
	for _, agent := range knownAgents {
		commands = append(commands, &cobra.Command{
			Use:                agent.name + " [ARG...]",
			Short:              "Run " + agent.title + " with its profile",
			DisableFlagParsing: true,
			RunE: func(_ *cobra.Command, args []string) error {
				return defaultRunFlags().run(append([]string{agent.name}, args...))
			},
		})
	}
	return commands
}

func defaultRunFlags() runFlags {
	flags := runFlags{panel: "on"}
	flags.Workspace = "."
	return flags
}
