package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"belay/internal/posix"
	"belay/policy"
	"belay/settings"
	"belay/supervisor/event"
	"belay/supervisor/offline"
)

// policyFlags are the flags that choose a policy, for a run and for the policy commands alike.
func policyFlags(flags *pflag.FlagSet, o *offline.Selection) {
	flags.StringVar(&o.Workspace, "workspace", ".", "the project's `folder`")
	flags.StringVar(&o.PolicyFile, "policy", "", "the policy `file` to use")
	flags.StringVar(&o.Profile, "profile", "", "the built-in profile's `name`: default, strict, readonly, isolated or observe")
	flags.StringArrayVar(&o.Envelope, "envelope", nil, "a `glob` that writes must keep to; repeat it for more")
	flags.StringVar(&o.EnvelopeFile, "envelope-file", "", "a `file` that lists envelope globs, one a line")
}

// policyChoice is the policy that a run with the same flags would have.
type policyChoice struct {
	offline.Selection
	agent string
}

func (c *policyChoice) register(cmd *cobra.Command) {
	policyFlags(cmd.Flags(), &c.Selection)
	cmd.Flags().StringVar(&c.agent, "agent", "", "add the rules of this `agent`: claude, codex, gemini or opencode")
}

func (c *policyChoice) loading() (policy.Options, error) {
	place, err := settings.Find(c.Workspace)
	if err != nil {
		return policy.Options{}, err
	}
	options := c.Loading(place)
	options.Agent = c.agent
	return options, nil
}

// load also prints what is amiss in the policy.
func (c *policyChoice) load(cmd *cobra.Command) (*policy.Policy, policy.Options, error) {
	options, err := c.loading()
	if err != nil {
		return nil, options, err
	}
	loaded, err := policy.Load(options)
	if err != nil {
		return nil, options, err
	}
	for _, text := range append(loaded.Distrust(), loaded.Warnings()...) {
		cmd.PrintErrln("belay: warning:", event.Printable(text))
	}
	return loaded, options, nil
}

func policyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "policy", Short: "Write, inspect and try out policies", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(policyCheckCommand(), policyValidateCommand(), policyInitCommand(), policyShowCommand(),
		policyLearnCommand(), policySchemaCommand(), policyTrustCommand())
	return cmd
}

func policyValidateCommand() *cobra.Command {
	var choice policyChoice
	cmd := &cobra.Command{
		Use:   "validate [FILE]",
		Short: "Report a policy's errors, and its rules that can never match",
		Long:  "Report a policy's errors, and its rules that can never match. With no FILE, the project's .belay.yaml or else your own policy.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := choice.loading()
			if err != nil {
				return err
			}
			choice.PolicyFile = filepath.Join(posix.Native(options.Workspace), policy.ProjectFile)
			if len(args) > 0 {
				choice.PolicyFile = args[0]
			} else if _, err := os.Lstat(choice.PolicyFile); err != nil {
				choice.PolicyFile = filepath.Join(posix.Native(options.ConfigDir), policy.UserFile)
			}
			if _, _, err := choice.load(cmd); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), event.Printable(choice.PolicyFile), "is valid")
			return err
		},
	}
	workspaceFlag(cmd, &choice.Workspace)
	return cmd
}

func policyShowCommand() *cobra.Command {
	var choice policyChoice
	cmd := &cobra.Command{
		Use:   "show",
		Short: "Print the merged policy, with each rule's source",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			loaded, _, err := choice.load(cmd)
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), loaded.Show())
			}
			return err
		},
	}
	choice.register(cmd)
	return cmd
}

func policySchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of policy files, for editors",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := policy.Schema()
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", schema)
			}
			return err
		},
	}
}

func policyInitCommand() *cobra.Command {
	var choice policyChoice
	var profile string
	var user bool
	cmd := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a policy to start from, as the project's .belay.yaml",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := choice.loading()
			if err != nil {
				return err
			}
			project := filepath.Join(posix.Native(options.Workspace), policy.ProjectFile)
			path := project
			switch {
			case user && len(args) > 0:
				return errors.New("both a file and --user are given\nhint: give one of them")
			case user:
				path = filepath.Join(posix.Native(options.ConfigDir), policy.UserFile)
			case len(args) > 0:
				path = args[0]
			}
			if err := writeTemplate(path, profile); err != nil {
				return err
			}
			if err = offline.LogPolicyChange(options, "init", "wrote "+path); err == nil && path == project {
				err = policy.TrustPolicy(options)
			}
			_, printed := fmt.Fprintln(cmd.OutOrStdout(), "wrote", event.Printable(path))
			return errors.Join(err, printed)
		},
	}
	workspaceFlag(cmd, &choice.Workspace)
	cmd.Flags().StringVar(&profile, "profile", "default", "the `name` of the profile to extend")
	cmd.Flags().BoolVar(&user, "user", false, "write your own policy, which holds in every project")
	return cmd
}

func writeTemplate(path, profile string) error {
	text, err := policy.Template(profile)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already\nhint: edit it, or remove it first", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
