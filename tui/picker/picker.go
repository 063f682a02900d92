// Package picker is the menu that belay shows when it is given nothing to run.
// Start with Pick, or Print where there is no terminal.
package picker

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"belay/settings"
	"belay/supervisor/event"
	"belay/tui/keys"
	"belay/tui/rescue"
	"belay/tui/theme"
	"belay/tui/widget"
)

const tagline = "runs a coding agent in a sandbox, with approvals and rollback"

// Choice is one thing that belay can start.
type Choice struct {
	Name, About string
	// Args are belay's arguments for it.
	Args []string
}

func (c Choice) command() string { return event.Printable("belay " + strings.Join(c.Args, " ")) }

// Menu is the choices, and the words around them.
type Menu struct {
	// Folder is the workspace, as it should be shown.
	Folder  string
	Choices []Choice
	// Missing names the agents that are not installed.
	Missing []string
	Theme   settings.Theme
}

func (menu Menu) missing() string {
	if len(menu.Missing) == 0 {
		return ""
	}
	return "Not installed: " + strings.Join(menu.Missing, ", ") + "."
}

// Print lists the choices as text.
func Print(w io.Writer, menu Menu) error {
	width := 0
	for _, c := range menu.Choices {
		width = max(width, len(c.command()))
	}
	var out strings.Builder
	out.WriteString("belay " + tagline + ".\n\n")
	for _, c := range menu.Choices {
		fmt.Fprintf(&out, "  %-*s  %s\n", width, c.command(), c.About)
	}
	out.WriteString("\n" + strings.TrimSpace(menu.missing()+" belay --help lists all commands.") + "\n")
	_, err := io.WriteString(w, out.String())
	return err
}

// Pick shows the menu on the terminal. It returns nil if the user backs out.
func Pick(menu Menu) (*Choice, error) {
	m := &model{menu: menu, width: 80}
	m.theme = theme.New(menu.Theme != settings.ThemeLight, colorprofile.Detect(os.Stdout, os.Environ()))
	if err := rescue.Show(tea.NewProgram(m).Run); err != nil {
		return nil, fmt.Errorf("show the menu: %w", err)
	}
	return m.picked, nil
}

type model struct {
	menu   Menu
	theme  theme.Theme
	list   widget.List
	width  int
	picked *Choice
	done   bool
}

func (m *model) Init() tea.Cmd {
	if m.menu.Theme == settings.ThemeAuto {
		return tea.RequestBackgroundColor
	}
	return nil
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.BackgroundColorMsg:
		m.theme = theme.New(msg.IsDark(), m.theme.Profile)
	case tea.WindowSizeMsg:
		m.width = msg.Width
	case tea.KeyPressMsg:
		m.press(msg)
	}
	if m.done {
		return m, tea.Quit
	}
	return m, nil
}

func (m *model) press(msg tea.KeyPressMsg) {
	action := keys.List.Find(msg)
	number, _ := strconv.Atoi(msg.Text)
	switch {
	case m.done:
	case number >= 1 && number <= len(m.menu.Choices):
		m.picked, m.done = &m.menu.Choices[number-1], true
	case action == keys.Open:
		m.picked, m.done = &m.menu.Choices[m.list.At], true
	case action == keys.Back || keys.Name(msg) == "ctrl+c":
		m.done = true
	default:
		m.list.Move(action, len(m.menu.Choices))
	}
}

func (m *model) View() tea.View {
	th := &m.theme
	if m.done {
		return tea.NewView("")
	}
	width, n := min(m.width, 80), len(m.menu.Choices)
	rows := m.list.Lines(th, n, width-2, n, true, func(i int) string {
		c := m.menu.Choices[i]
		return fmt.Sprintf(" %s  %s%s", th.Accent.Render(strconv.Itoa(i+1)), th.Strong.Render(theme.Fit(c.Name, 10)), c.About)
	})
	if missing := m.menu.missing(); missing != "" {
		rows = append(rows, "", " "+th.Muted.Render(missing))
	}
	lines := []string{"", theme.Fit(th.AccentBadge.Render(" belay ")+" "+tagline, width), ""}
	title := th.Strong.Render("Run in " + theme.Tail(m.menu.Folder, width-14))
	lines = append(lines, th.Box(title, th.Muted.Render(m.menu.Choices[m.list.At].command()), rows, width, len(rows)+2, true)...)
	hints := []key.Binding{keys.List.Hint(keys.Up), keys.List.Hint(keys.Down), keys.List.HintAs(keys.Open, "start"), keys.List.HintAs(keys.Back, "quit")}
	return tea.NewView(strings.Join(append(lines, " "+th.Hints(hints, width-1)), "\n"))
}
