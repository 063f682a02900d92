package browser

import (
	"fmt"
	"os"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"belay/checkpoint"
	"belay/settings"
	"belay/tui/keys"
	"belay/tui/rescue"
	"belay/tui/theme"
	"belay/tui/words"
)

// Run shows the browser on the whole terminal until the user backs out.
func Run(store *checkpoint.Store, place settings.Place) error {
	colours := place.Settings.Screen.Theme
	th := theme.New(colours != settings.ThemeLight, colorprofile.Detect(os.Stdout, os.Environ()))
	a := alone{New(store, th, Options{}), colours, words.Places{Home: place.Home}.Folder(place.Workspace)}
	if err := rescue.Show(tea.NewProgram(a).Run); err != nil {
		return fmt.Errorf("show the browser: %w", err)
	}
	return nil
}

// alone is the browser with a status line of its own.
type alone struct {
	*Model
	colours settings.Theme
	folder  string
}

func (a alone) Init() tea.Cmd {
	if a.colours == settings.ThemeAuto {
		return tea.Batch(a.Model.Init(), tea.RequestBackgroundColor)
	}
	return a.Model.Init()
}

func (a alone) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case ClosedMsg:
		return a, tea.Quit
	case tea.WindowSizeMsg:
		a.SetSize(msg.Width, msg.Height-1)
	case tea.BackgroundColorMsg:
		a.SetTheme(theme.New(msg.IsDark(), a.th.Profile))
	case tea.KeyPressMsg:
		if keys.Name(msg) == "ctrl+c" && !a.rollingBack() {
			return a, tea.Quit
		}
	}
	return a, a.Model.Update(msg)
}

func (a alone) View() tea.View {
	const badge = " belay "
	th, folder := a.th, ""
	if a.width >= roomyCols {
		folder = th.Muted.Render(theme.Tail(a.folder, 40)) + " "
	}
	status := theme.Spread(th.AccentBadge.Render(badge)+" "+th.Hints(a.Keys(), a.width-len(badge)-2-ansi.StringWidth(folder)), folder, a.width)
	view := tea.NewView(a.Model.View() + "\n" + theme.Fill(th.Bar, status))
	view.AltScreen, view.MouseMode = true, tea.MouseModeCellMotion
	return view
}
