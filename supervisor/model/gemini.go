package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"belay/policy/keys"
)

// adaptGemini also takes in the API that a Google login uses.
func (p *Plan) adaptGemini() error {
	r, err := p.point("code-assist", cmp.Or(p.getenv("CODE_ASSIST_ENDPOINT"), codeAssistBase))
	if err == nil {
		p.variables["CODE_ASSIST_ENDPOINT"] = r.inside()
	}
	return err
}

// SelectGeminiKey makes the choice that Gemini CLI's first interactive start
// would ask for, and returns a notice if it did. With no way to sign in selected,
// a run with no questions takes a key only as long as there is no base URL.
func (p *Plan) SelectGeminiKey(hasTerminal bool) (notice string, err error) {
	asks := hasTerminal
	p.eachFlag(func(int, string) { asks = false }, "-p", "--prompt")
	chosen := p.getenv("GOOGLE_GENAI_USE_GCA") == "true" || p.getenv("GOOGLE_GENAI_USE_VERTEXAI") == "true"
	if p.setting.Agent != "gemini" || asks || chosen || p.variables["GEMINI_API_KEY"] == "" {
		return "", nil
	}
	var settings struct {
		Security struct{ Auth struct{ SelectedType string } }
	}
	dir := filepath.Join(cmp.Or(p.getenv("GEMINI_CLI_HOME"), p.setting.Home), ".gemini")
	path := filepath.Join(dir, "settings.json")
	text := readSettings(path)
	if _ = json.Unmarshal(keys.PlainJSON(text), &settings); settings.Security.Auth.SelectedType != "" {
		return "", nil
	}
	// Comments would be lost, and the agent may have planted a link.
	if info, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && (!json.Valid(text) || !info.Mode().IsRegular()) || isLink(dir) {
		return "", fmt.Errorf("%s selects no way to sign in\nhint: set security.auth.selectedType to \"gemini-api-key\" there", path)
	}
	var changed bytes.Buffer
	_ = json.Indent(&changed, SetMember(text, []string{"security", "auth", "selectedType"}, "gemini-api-key"), "", "  ")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(path, append(changed.Bytes(), '\n'), 0o600)); err != nil {
		return "", err
	}
	return "selected gemini-api-key in " + path + ", as Gemini CLI needs behind the model proxy", nil
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}
