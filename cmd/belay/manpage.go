package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const manHead = `.TH BELAY 1
.SH NAME
belay \- run a coding agent in a sandbox, with live denials, approvals and rollback
.SH SYNOPSIS
.B belay
.RI [ COMMAND ]
.SH DESCRIPTION
belay runs a coding agent, or any command, in a Linux sandbox.
The workspace is open but for secrets; home and the network are closed but for toolchains, registries and the model.
Risky commands are asked about, and every change to the workspace can be rolled back.
With no command it offers the agents that are installed.
Ctrl+\e opens its menu.
.SH COMMANDS
`

const manFoot = `.SH EXIT STATUS
A run exits with its command's status, or 128+N for signal N.
It exits 125 when belay itself fails, and 126 or 127 when the command cannot be started.
.SH FILES
.TP
.I ~/.config/belay
Your policy.yaml and config.yaml. XDG_CONFIG_HOME moves it.
.TP
.I ~/.local/state/belay
Checkpoints and the audit log. XDG_STATE_HOME moves it.
.TP
.I .belay.yaml
A project's policy, which holds once you have trusted it.
.SH SEE ALSO
The manual, in /usr/share/doc/belay.
`

// manpageCommand is for packagers.
func manpageCommand() *cobra.Command {
	return &cobra.Command{
		Use: "manpage", Short: "Print the man page", Args: cobra.NoArgs, Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), manHead+manCommands(cmd.Root())+manFoot)
			return err
		},
	}
}

func manCommands(parent *cobra.Command) string {
	var out strings.Builder
	for _, cmd := range parent.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		text := cmd.Short + "."
		if cmd.Long != "" && parent.Name() != "completion" {
			text = cmd.Long
		}
		fmt.Fprintf(&out, ".SS %s\n%s\n", roff(parent.CommandPath()+" "+cmd.Use), roff(strings.TrimSpace(text)))
		if cmd.Example != "" {
			fmt.Fprintf(&out, ".PP\n.EX\n%s\n.EE\n", roff(cmd.Example))
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			value, usage := pflag.UnquoteUsage(flag)
			fmt.Fprintf(&out, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff("--"+flag.Name), roff(value), roff(usage))
		})
		out.WriteString(manCommands(cmd))
	}
	return out.String()
}

// roff keeps text from being read as requests or escapes.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, `"`, `\(dq`, "\n", "\n\\&").Replace(text)
}
