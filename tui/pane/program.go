package pane

import (
	"os"
	"reflect"

	tea "charm.land/bubbletea/v2"
)

// checksPerSecond is how often bubbletea looks for a changed view, for half a
// second after the last one. The pane paces its own frames.
const checksPerSecond = 500

// NewProgram is [tea.NewProgram] for an app that holds a pane: keys get through
// without delay, and pastes byte for byte. It takes the program's filter.
func NewProgram(model tea.Model, options ...tea.ProgramOption) *tea.Program {
	return NewProgramOn(os.Stdin, model, options...)
}

// NewProgramOn is [NewProgram] with another terminal's input.
func NewProgramOn(input *os.File, model tea.Model, options ...tea.ProgramOption) *tea.Program {
	keys := &keyboard{File: input}
	own := []tea.ProgramOption{tea.WithInput(keys), tea.WithFilter(keys.restorePaste), tea.WithFPS(checksPerSecond)}
	program := tea.NewProgram(model, append(own, options...)...)
	raiseFrameRate(program)
	return program
}

// raiseFrameRate lifts bubbletea's cap of 120 frames a second, which by itself
// holds a keystroke's echo for up to 8.3 ms. No option does so. Should the
// field change, the cap stays, and a test says so.
func raiseFrameRate(program *tea.Program) bool {
	field := reflect.ValueOf(program).Elem().FieldByName("fps")
	if field.Kind() != reflect.Int {
		return false
	}
	*(*int)(field.Addr().UnsafePointer()) = checksPerSecond
	return true
}
