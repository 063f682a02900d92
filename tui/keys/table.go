package keys

// The actions.
const (
	None Action = iota

	ShowFeed
	ShowChanges
	ShowProcesses
	ShowNetwork
	ShowCheckpoints
	Allow
	Publish
	Widen
	Pause
	End
	Scroll
	Search
	TogglePanel
	Help

	Back
	Next
	Previous
	Up
	Down
	PageUp
	PageDown
	First
	Last

	Open
	Follow
	FilterDecision
	FilterKind

	Submit
	NextPrompt
	DeleteLeft
	DeleteWord
	Clear
)

// Menu holds the keys that follow the prefix.
var Menu = Group{
	Title: "belay",
	When:  "After the prefix key, or alone while a panel has the keyboard. The prefix twice sends it to the agent.",
	Keys: []Key{
		{ShowFeed, []string{"f", "1"}, "feed", "Go to the feed"},
		{ShowChanges, []string{"d", "2"}, "changes", "Go to the files that the agent has changed"},
		{ShowProcesses, []string{"t", "3"}, "processes", "Go to the process tree"},
		{ShowNetwork, []string{"n", "4"}, "network", "Go to the hosts that the agent has tried"},
		{ShowCheckpoints, []string{"c"}, "checkpoints", "Browse the checkpoints, and roll back"},
		{Allow, []string{"a"}, "allow", "Allow the selected denial, or else the latest, after showing its grant"},
		{Publish, []string{"o"}, "publish server", "Publish the selected server, or else the latest, on this machine's loopback"},
		{Widen, []string{"e"}, "widen envelope", "Widen the envelope that writes must stay in"},
		{Pause, []string{"p"}, "pause", "Pause or resume every process of the agent"},
		{End, []string{"x"}, "end agent", "End the agent, after a confirmation"},
		{Scroll, []string{"["}, "scroll back", "Scroll back through the agent's output"},
		{Search, []string{"/"}, "search", "Search the agent's output"},
		{TogglePanel, []string{"b"}, "panel on/off", "Hide or show the panel"},
		{Help, []string{"?"}, "keys", "List the keys"},
	},
}

// List holds the keys of every list and page.
var List = Group{
	Title: "Panels and pages",
	When:  "In every list, and on pages such as this one.",
	Keys: []Key{
		{Up, []string{"up", "k"}, "up", "Move up"},
		{Down, []string{"down", "j"}, "down", "Move down"},
		{PageUp, []string{"pgup", "ctrl+u"}, "page up", "Move up a page"},
		{PageDown, []string{"pgdown", "ctrl+d"}, "page down", "Move down a page"},
		{First, []string{"g", "home"}, "first", "Go to the start"},
		{Last, []string{"G", "end"}, "last", "Go to the end"},
		{Open, []string{"enter"}, "explain", "Explain the selected row; for a changed file, show its diff"},
		{Next, []string{"tab", "right"}, "next view", "Go to the next view"},
		{Previous, []string{"shift+tab", "left"}, "previous view", "Go to the previous view"},
		{Back, []string{"esc", "q"}, "back", "Go back, and at last to the agent"},
	},
}

// Feed holds the feed's own keys.
var Feed = Group{
	Title: "Feed",
	When:  "While the feed has the keyboard. Moving up pauses it, and leaving it makes it follow again.",
	Keys: []Key{
		{Follow, []string{"space"}, "follow", "Follow new events, or stop following"},
		{FilterDecision, []string{"v"}, "verdict", "Filter by decision: denied, asked, allowed, or everything with the expected probes"},
		{FilterKind, []string{"i"}, "kind", "Filter by kind"},
		{Search, []string{"/"}, "search", "Search targets, processes and rules"},
	},
}

// Prompt holds the keys of a prompt that has the keyboard.
var Prompt = Group{
	Title: "Prompt",
	When:  "Once typing has paused. To allow, type the sum or y, then Enter. Any other key goes to the agent.",
	Keys: []Key{
		{Submit, []string{"enter"}, "answer", "Give the chosen answer; with no sum or y, it allows nothing"},
		{Back, []string{"esc"}, "deny", "Deny"},
		{Next, []string{"tab", "right"}, "choose", "Choose the next answer: once, this run, always, deny, deny with a message"},
		{Previous, []string{"shift+tab", "left"}, "previous", "Choose the previous answer"},
		{Up, []string{"up"}, "scroll", "Scroll a long request up"},
		{Down, []string{"down"}, "scroll", "Scroll it down"},
		{PageUp, []string{"pgup"}, "page up", "Scroll up a page"},
		{PageDown, []string{"pgdown"}, "page down", "Scroll down a page"},
		{NextPrompt, []string{"ctrl+n"}, "next", "Go to the next prompt that waits"},
	},
}

// Field holds the keys of a line of text being typed.
var Field = Group{
	Title: "Text fields",
	When:  "In a search, a message or a glob.",
	Keys: []Key{
		{Submit, []string{"enter"}, "done", "Finish"},
		{Back, []string{"esc"}, "cancel", "Cancel"},
		{DeleteLeft, []string{"backspace", "ctrl+h"}, "delete", "Delete a character"},
		{DeleteWord, []string{"ctrl+w", "alt+backspace"}, "delete word", "Delete a word"},
		{Clear, []string{"ctrl+u"}, "clear", "Delete everything"},
	},
}
