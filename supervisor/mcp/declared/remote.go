package declared

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"belay/policy/keys"
	"belay/supervisor/model"
	"belay/supervisor/rpc"
)

const (
	claudeFlag     = "--mcp-config"
	geminiVariable = "GEMINI_CLI_SYSTEM_SETTINGS_PATH"
)

func (l Launch) geminiSystem() string {
	return cmp.Or(l.getenv(geminiVariable), "/etc/gemini-cli/settings.json")
}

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
	// File is the content of the settings that Args or Variables name, if they do.
	File string
}

// Redirect has the agent reach each server at its URL, which the caller has
// changed. The rest of an entry stays. Path is where the caller will put File.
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
		o.File = string(rpc.Encode(entries{"mcpServers": rpc.Encode(whole)}))
	case "gemini":
		system, named := entries{}, entries{}
		maps.Copy(named, l.document(l.geminiSystem()).Servers)
		maps.Copy(named, whole)
		if json.Unmarshal(keys.PlainJSON(l.Read(l.geminiSystem())), &system) != nil || system == nil {
			system = entries{}
		}
		system["mcpServers"] = rpc.Encode(named)
		o.Variables, o.File = map[string]string{geminiVariable: path}, string(rpc.Encode(system))
	}
	return o
}
