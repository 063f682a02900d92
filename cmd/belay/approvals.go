//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"belay/approval"
	"belay/policy"
	"belay/settings"
	"belay/supervisor"
	"belay/supervisor/control"
)

// group is a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

// listing is a command that prints what list returns, as JSON or with show.
func listing[T any](short, none string, list func() ([]T, error), show func(io.Writer, []T) error) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "list", Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		// What could be listed is printed even if some could not.
		items, err := list()
		switch out := cmd.OutOrStdout(); {
		case len(items) == 0 && err != nil:
		case asJSON:
			err = errors.Join(err, json.NewEncoder(out).Encode(append([]T{}, items...)))
		case len(items) == 0:
			_, err = fmt.Fprintln(out, none)
		default:
			err = errors.Join(err, show(out, items))
		}
		return err
	}}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return cmd
}

func approvalsCommand() *cobra.Command {
	answer := control.Resolution{}
	resolve := func(use, short string, decision policy.Decision) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
			answer.Decision = decision
			return resolveRequest(cmd.OutOrStdout(), args[0], answer)
		}}
	}
	approve := resolve("approve ID", "Allow a request, with the factor that its rule needs", policy.Allow)
	approve.Flags().StringVar((*string)(&answer.Scope), "scope", string(approval.Once), "for how long: `once|run|project`")
	deny := resolve("deny ID", "Deny a request", policy.Deny)
	deny.Flags().StringVar(&answer.Message, "message", "", "`text` for the agent")
	return group("approvals", "Answer a run's questions from another terminal",
		listing("List the requests that wait, in all your runs", "nothing waits for approval", waitingRequests, func(w io.Writer, requests []control.Request) error {
			for i, request := range requests {
				fmt.Fprint(w, strings.Repeat("\n", min(i, 1)))
				printRequest(w, request)
			}
			return nil
		}), approve, deny)
}

func waitingRequests() (all []control.Request, err error) {
	dirs, err := settings.FindDirs()
	if err != nil {
		return nil, err
	}
	for _, run := range control.Runs(dirs) {
		requests, failure := run.Requests()
		all, err = append(all, requests...), errors.Join(err, failure)
	}
	slices.SortStableFunc(all, func(a, b control.Request) int { return a.Deadline.Compare(b.Deadline) })
	return all, err
}

func printRequest(w io.Writer, r control.Request) {
	fmt.Fprintf(w, "%s  %s\n", r.ID, r.Subject())
	for _, fact := range r.Facts() {
		fmt.Fprintf(w, "  %-8s %s\n", fact.Label, fact.Text)
	}
	fmt.Fprintf(w, "  %-8s %s, within %s\n", "Needs", r.Factor, time.Until(r.Deadline).Round(time.Second))
}

func findRequest(id string) (control.Remote, control.Request, error) {
	dirs, err := settings.FindDirs()
	if err != nil {
		return control.Remote{}, control.Request{}, err
	}
	for _, run := range control.Runs(dirs) {
		if !run.Has(id) {
			continue
		}
		requests, err := run.Requests()
		if err != nil {
			return run, control.Request{}, err
		}
		if i := slices.IndexFunc(requests, func(r control.Request) bool { return r.ID == id }); i >= 0 {
			return run, requests[i], nil
		}
	}
	return control.Remote{}, control.Request{}, fmt.Errorf("no request %q waits\nhint: belay approvals list shows those that do", id)
}

func resolveRequest(w io.Writer, id string, answer control.Resolution) error {
	if err := answer.Scope.Check(); err != nil {
		return err
	}
	run, request, err := findRequest(id)
	if err != nil {
		return err
	}
	printRequest(w, request)
	outcome := "denied"
	if answer.Decision == policy.Allow {
		outcome = "approved"
		if ask, ok := map[policy.Factor]string{policy.FactorMath: request.Challenge, policy.FactorTOTP: askForCode}[request.Factor]; ok {
			if answer.Proof, err = readAnswer(w, bufio.NewReader(os.Stdin), ask); err != nil {
				return err
			}
		}
	}
	if err := run.Resolve(id, answer, func(link string) { offerKeyLink(w, link, request.Workspace) }); err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, outcome)
	return err
}

const askForCode = "Code from your app, or a recovery code:"

// readAnswer takes a proof from standard input, since arguments show in ps.
func readAnswer(w io.Writer, in *bufio.Reader, question string) (string, error) {
	fmt.Fprint(w, question, " ")
	line, _ := in.ReadSlice('\n') // what came before the end of the input, or of the buffer, is the answer
	if answer := strings.TrimSpace(string(line)); answer != "" {
		return answer, nil
	}
	fmt.Fprintln(w)
	return "", errors.New("no answer was given, so nothing has changed")
}

func offerKeyLink(w io.Writer, link, workspace string) {
	fmt.Fprintln(w, "Touch your security key at", link)
	_ = supervisor.OpenBrowser(link, workspace, func() {}) // the link is printed
}
