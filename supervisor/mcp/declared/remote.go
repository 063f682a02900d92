package declared

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"belay/policy/keys"
	"belay/supervisor/model"
	"belay/supervisor/rpc"
)

const claudeFlag = "--mcp-config"

// Remotes picks the servers that the agent will reach by URL.
func Remotes(servers []Server) []Server {
	strongest := map[string]Server{}
	for _, s := range servers {
		if s.URL != "" || s.Argv != nil || s.disabled {
			strongest[s.Name] = s
		}
	}
	remotes := slices.SortedFunc(maps.Values(strongest), func(a, b Server) int { return cmp.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(remotes, func(s Server) bool { return s.URL == "" || s.disabled })
}

// Override is what outbids an agent's settings.
type Override struct {
	Args      []string
	Variables map[string]string
	// File, if set, is settings that the agent must find at Path.
	File, Path string
}

// CanRedirect says why a server is beyond Redirect, if it is.
func (l Launch) CanRedirect(s Server) error {
	switch {
	case s.Transport != "":
		return fmt.Errorf("belay does not speak %s", s.Transport)
	case l.Agent == "gemini" && s.source != l.geminiFile():
		return fmt.Errorf("belay can redirect only the servers in %s", l.geminiFile())
	default:
		return nil
	}
}

// Redirect has the agent reach each server at its URL, which the caller has
// changed. The rest of an entry stays. Path is free for a file of settings.
func (l Launch) Redirect(servers []Server, path string) Override {
	o, whole := Override{Args: l.Args}, entries{}
	for _, s := range servers {
		switch member := "url"; l.Agent {
		case "codex":
			o.Args = append([]string{"-c", "mcp_servers." + s.Name + ".url=" + strconv.Quote(s.URL)}, o.Args...)
		case "opencode":
			inline := keys.PlainJSON([]byte(cmp.Or(o.Variables[model.OpencodeInline], l.getenv(model.OpencodeInline))))
			inline = model.SetMember(model.SetMember(inline, []string{"mcp", s.Name, "type"}, "remote"), []string{"mcp", s.Name, member}, s.URL)
			o.Variables = map[string]string{model.OpencodeInline: string(inline)}
		default:
			// These two take an entry whole from the strongest place that has it.
			var members entries
			if json.Unmarshal(s.entry, &members) == nil && members["httpUrl"] != nil {
				member = "httpUrl"
			}
			whole[s.Name] = model.SetMember(s.entry, []string{member}, s.URL)
		}
	}
	switch l.Agent {
	case "claude":
		// The last --mcp-config wins, and a subcommand takes none after its name.
		at := 0
		if len(l.claudeConfigs()) > 0 {
			at = slices.Index(append(slices.Clone(l.Args), "--"), "--")
		}
		o.Args = slices.Insert(slices.Clone(l.Args), at, claudeFlag+"="+path)
		o.Path, o.File = path, string(rpc.Encode(entries{"mcpServers": rpc.Encode(whole)}))
	case "gemini":
		// It takes stronger settings from root's files alone, so the sandbox shows it a copy of the user's.
		all, named := entries{}, entries{}
		maps.Copy(named, l.document(l.geminiFile()).Servers)
		maps.Copy(named, whole)
		if json.Unmarshal(keys.PlainJSON(bytes.TrimPrefix(l.Read(l.geminiFile()), []byte("\ufeff"))), &all) != nil || all == nil {
			all = entries{}
		}
		all["mcpServers"] = rpc.Encode(named)
		o.Path, o.File = l.geminiFile(), string(rpc.Encode(all))
	}
	return o
}
