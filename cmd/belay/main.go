//go:build linux

package main

import (
	"os"

	"github.com/spf13/cobra"

	"belay/supervisor"
	"belay/supervisor/acp/deputy"
	"belay/tui/rescue"
)

func main() {
	rescue.Main()
	deputy.Main()
	os.Exit(rescue.Guard(crashContext, supervisor.StatusFailed, func() int { return report(rootCommand().Execute()) }))
}

func rootCommand() *cobra.Command {
	root := bareRoot()
	root.RunE = pick
	root.AddCommand(runCommand(), logCommand(), doctorCommand())
	root.AddCommand(agentCommands()...)
	root.AddCommand(checkpointCommand(), trashCommand(), demoCommand())
	root.AddCommand(policyCommand())
	root.AddCommand(mcpCommand(), acpCommand())
	root.AddCommand(wasmCommand())
	root.AddCommand(approvalsCommand(), authCommand(), grantsCommand())
	root.AddCommand(auditCommand(), runsCommand(), reportCommand())
	root.AddCommand(redactCommand(), usageCommand(), secretCommand())
	return root
}
