//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"belay/settings"
	"belay/supervisor/event"
	"belay/supervisor/model/secret"
)

func secretCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "secret",
		Short: "Keep API keys for the model proxy, out of every environment",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "set NAME",
		Short: "Store a key from standard input; NAME is anthropic, openai, gemini or a variable",
		RunE:  withSecret(setSecret),
	}, &cobra.Command{
		Use:   "remove NAME",
		Short: "Forget a stored key",
		RunE:  withSecret(func(_ *cobra.Command, store *secret.Store, name string) error { return store.Remove(name) }),
	}, &cobra.Command{
		Use:   "list",
		Short: "Name the stored keys, and where each is",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			store, err := openSecrets()
			if err != nil {
				return err
			}
			for _, name := range store.Names() {
				fmt.Fprintf(cmd.OutOrStdout(), "%s\t%s\n", event.Printable(name), store.Place(name))
			}
			return nil
		},
	})
	return cmd
}

func openSecrets() (*secret.Store, error) {
	dirs, err := settings.FindDirs()
	if err != nil {
		return nil, err
	}
	return secret.Open(dirs.State)
}

func withSecret(do func(cmd *cobra.Command, store *secret.Store, name string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("give one name\nhint: a key goes to standard input, since arguments show in ps and in your shell's history")
		}
		name, err := secret.Variable(args[0])
		if err != nil {
			return err
		}
		store, err := openSecrets()
		if err != nil {
			return err
		}
		return do(cmd, store, name)
	}
}

func setSecret(cmd *cobra.Command, store *secret.Store, name string) (err error) {
	var key []byte
	if stdin := int(os.Stdin.Fd()); term.IsTerminal(stdin) {
		fmt.Fprintf(os.Stderr, "%s: ", name)
		key, err = term.ReadPassword(stdin)
		fmt.Fprintln(os.Stderr)
	} else {
		key, err = io.ReadAll(io.LimitReader(os.Stdin, 2*secret.MaxSize))
	}
	if err != nil {
		return err
	}
	fallback, err := store.Set(name, strings.TrimSpace(strings.TrimPrefix(string(key), "\ufeff")))
	if err != nil {
		return err
	}
	if fallback != nil {
		fmt.Fprintf(os.Stderr, "belay: warning: no keyring could be used (%s), so the key is stored unencrypted, in a file that only you can read\n", event.Printable(fallback.Error()))
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is stored in %s\n", name, store.Place(name))
	return err
}
