//go:build linux

package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"belay/settings"
	"belay/supervisor"
	"belay/tui/picker"
	"belay/tui/words"
)

// pick is what belay does with no arguments: it offers what it can start.
func pick(root *cobra.Command, _ []string) error {
	place, err := settings.Find(".")
	if err != nil {
		return failed(err)
	}
	menu := picker.Menu{Folder: words.Places{Home: place.Home}.Folder(place.Workspace), Theme: place.Settings.Screen.Theme}
	for _, agent := range knownAgents {
		if _, err := supervisor.FindProgram(agent.name, os.Getenv("PATH"), place.Workspace); err != nil {
			menu.Missing = append(menu.Missing, agent.name)
			continue
		}
		menu.Choices = append(menu.Choices, picker.Choice{Name: agent.name, About: agent.title, Args: []string{agent.name}})
	}
	menu.Choices = append(menu.Choices,
		picker.Choice{Name: "shell", About: "A shell, to try the sandbox by hand", Args: []string{"run", "--", userShell(place)}},
		picker.Choice{Name: "demo", About: "A scripted agent in a scratch project; needs no key", Args: []string{"demo"}},
	)
	if !onTerminal() {
		return picker.Print(root.OutOrStdout(), menu)
	}
	choice, err := picker.Pick(menu)
	if choice == nil {
		return err
	}
	root.SetArgs(choice.Args)
	return root.Execute()
}

// userShell is $SHELL, by its bare name if that finds the same program.
func userShell(place settings.Place) string {
	shell := os.Getenv("SHELL")
	if _, err := supervisor.FindProgram(shell, os.Getenv("PATH"), place.Workspace); err != nil {
		return "sh"
	}
	name := filepath.Base(shell)
	if found, err := supervisor.FindProgram(name, os.Getenv("PATH"), place.Workspace); err == nil && settings.RealPath(found) == settings.RealPath(shell) {
		return name
	}
	return shell
}
