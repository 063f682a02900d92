//go:build linux

package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"belay/supervisor"
	"belay/supervisor/inner"
	"belay/supervisor/mcp"
)

func mcpCommand() *cobra.Command {
	return group("mcp", "Put MCP servers under the policy", wrapCommand(), pinsCommand())
}

type wrapFlags struct {
	supervisor.Options
	server, url, listen string
	headers             []string
}

func wrapCommand() *cobra.Command {
	var f wrapFlags
	cmd := &cobra.Command{
		Use:   "wrap --server NAME [flags] (-- CMD [ARG...] | --url URL)",
		Short: "Stand between an MCP client and its server",
		Example: "  belay mcp wrap --server files -- mcp-server-filesystem .\n" +
			"  belay mcp wrap --server docs --url https://example.com/mcp --header 'Authorization: Bearer $DOCS_TOKEN'",
		RunE: func(_ *cobra.Command, argv []string) error {
			status, err := f.wrap(argv)
			if err != nil {
				return failed(err)
			}
			return exitError{status: status}
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&f.server, "server", "", "the server's `name` in rules, pins and events")
	flags.StringVar(&f.url, "url", "", "the `address` of a server that speaks streamable HTTP")
	flags.StringArrayVar(&f.headers, "header", nil, "a `header` for each request to --url; $NAME is taken from the environment")
	flags.StringVar(&f.listen, "listen", "", "serve --url over HTTP at this loopback `address`, in place of stdio")
	flags.StringVar(&f.Workspace, "workspace", ".", "the `folder` whose policy, grants and log to use")
	flags.StringVar(&f.PolicyFile, "policy", "", "the policy `file` to use")
	flags.StringVar(&f.EventsFile, "events", "", "also append each event to this `file`, as a JSON line")
	flags.StringVar(&f.Approval, "approval", "", "wait for belay approvals where a rule asks, with at least this `factor`")
	return cmd
}

func (f wrapFlags) wrap(argv []string) (int, error) {
	target, err := f.target(argv)
	switch {
	case err != nil:
		return 0, err
	case f.Approval == supervisor.ApprovalAPI:
		return 0, errors.New("only a run serves the API\nhint: use --approval confirm, math, totp or webauthn")
	case !inner.Inside():
		return supervisor.WrapAlone(f.Options, target, f.listen)
	case f.listen != "":
		return 0, errors.New("--listen cannot be used inside a run\nhint: leave it out to use stdio, or give the URL in the agent's own settings")
	}
	if f.PolicyFile+f.EventsFile+f.Approval != "" {
		fmt.Fprintln(os.Stderr, "belay: inside a run, its policy, approvals and log apply in place of these flags")
	}
	return target.WrapInside()
}

func (f wrapFlags) target(argv []string) (mcp.Target, error) {
	target := mcp.Target{Name: f.server, Argv: argv, Remote: mcp.Remote{Header: http.Header{}}}
	err := mcp.CheckName(f.server)
	switch {
	case err != nil:
	case (len(argv) == 0) == (f.url == ""):
		err = errors.New("name one server\nhint: give its command after --, or its address with --url")
	case f.url != "":
		target.Remote.URL, err = mcp.ParseURL(f.url)
	case f.listen != "" || f.headers != nil:
		err = errors.New("--listen and --header are for a server at --url\nhint: leave them out for a command")
	}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if name = strings.TrimSpace(name); !ok || name == "" || strings.Contains(name, " ") {
			return target, errors.New("a header has no name\nhint: write it as 'Name: value'")
		}
		target.Remote.Header.Add(name, strings.TrimSpace(os.ExpandEnv(value)))
	}
	return target, err
}
