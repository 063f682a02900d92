package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"belay/settings"
	"belay/supervisor/event"
)

func logCommand() *cobra.Command {
	var workspace string
	var asJSON, onlyPath bool
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Print the latest run's events",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := latestLog(workspace, !cmd.Flags().Changed("workspace"))
			if err != nil {
				return err
			}
			if onlyPath {
				_, err := fmt.Fprintln(cmd.OutOrStdout(), path)
				return err
			}
			return printLog(cmd.OutOrStdout(), path, asJSON)
		},
	}
	workspaceFlag(cmd, &workspace)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each event as a JSON line")
	cmd.Flags().BoolVar(&onlyPath, "path", false, "print the path of the run's file")
	return cmd
}

// latestLog finds the workspace's latest run or, if it has none, the latest anywhere.
func latestLog(workspace string, anywhere bool) (string, error) {
	place, err := settings.Find(workspace)
	if err != nil {
		return "", err
	}
	project := place.Project(place.Workspace)
	if path := event.LatestLog(project); path != "" {
		return path, nil
	}
	entries, _ := os.ReadDir(filepath.Dir(project))
	var others []string
	for _, entry := range entries {
		others = append(others, filepath.Join(filepath.Dir(project), entry.Name()))
	}
	if path := event.LatestLog(others...); path != "" && anywhere {
		fmt.Fprintln(os.Stderr, "belay: nothing has run in this folder; this is the latest run elsewhere")
		return path, nil
	}
	return "", errors.New("nothing has run here yet\nhint: start with `belay run -- bash`")
}

func printLog(w io.Writer, path string, asJSON bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for e, err := range event.Read(file) {
		if err == nil && asJSON {
			err = encoder.Encode(e)
		} else if err == nil {
			_, err = fmt.Fprintf(out, "%s  %-10s %-12s %s\n", e.Time.Local().Format(time.TimeOnly),
				event.Printable(string(e.Kind)), event.Printable(e.Process), e.Sentence())
		}
		if err != nil {
			return errors.Join(out.Flush(), fmt.Errorf("%s: %w", path, err))
		}
	}
	return out.Flush()
}
