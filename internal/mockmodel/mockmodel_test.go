package mockmodel

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func post(m *Model, path, body string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	m.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return recorder
}

func TestEachFormatCallsTheToolAndThenFinishes(t *testing.T) {
	for _, c := range []struct{ path, request, result, tool string }{
		{"/v1/messages", `{"stream":%t,"tools":[{"name":"Bash"}],"messages":[{"content":"go"},{"content":[%s]}]}`, `{"type":"tool_result","content":"out"}`, "Bash"},
		{"/v1/responses", `{"stream":%t,"tools":[{"name":"exec_command"}],"input":[%s]}`, `{"type":"function_call_output","output":"out"}`, "exec_command"},
		{"/v1/responses", `{"stream":%t,"tools":[{"tools":[{"name":"exec","description":"exec_command"}]}],"input":[%s]}`, `{"type":"custom_tool_call_output","output":"out"}`, "exec"},
		{"/v1beta/models/m:generateContent", `{"x":%t,"tools":[{"functionDeclarations":[{"name":"run_shell_command"}]}],"contents":[{"parts":[%s]}]}`, `{"functionResponse":"out"}`, "run_shell_command"},
	} {
		for _, stream := range []bool{false, true} {
			m, path := New("all done", Run("ls")), c.path
			if stream {
				path = strings.Replace(path, ":generate", ":streamGenerate", 1)
			}
			first := post(m, path, fmt.Sprintf(c.request, stream, "")).Body.String()
			second := post(m, path, fmt.Sprintf(c.request, stream, c.result)).Body.String()
			if !strings.Contains(first, `"name":"`+c.tool+`"`) || strings.Contains(first, "all done") || strings.Contains(first, "data: ") != stream {
				t.Errorf("%s first answers %s", path, first)
			}
			if !strings.Contains(second, "all done") || !slices.Equal(m.Requests()[1].Results, []string{`"out"`}) {
				t.Errorf("%s then answers %s to the results %q", path, second, m.Requests()[1].Results)
			}
		}
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	if got := post(New(""), "/v1/messages", "{").Code; got != http.StatusBadRequest {
		t.Errorf("broken JSON: %d", got)
	}
	if got := post(New(""), "/v1/other", "{}").Code; got != http.StatusNotFound {
		t.Errorf("an unknown path: %d", got)
	}
}
