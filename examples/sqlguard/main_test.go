package main

import (
	"os"
	"testing"
)

func TestJudge(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/wipe.sql", []byte("\ufeff-- tidy up\r\ndrop table people;\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for arg, want := range map[string]string{
		"select 1":                             "allow",
		"select 'a; drop table x'":             "allow",
		"select 1 /* ; drop table x */":        "allow",
		"delete from x where id = 1":           "allow",
		"insert into x values ('it''s'); ;":    "allow",
		"delete from x -- where id = 1":        "ask",
		"update x set note = 'where'":          "ask",
		"alter table x drop column y":          "ask",
		"missing.sql":                          "ask",
		"select 1; Truncate x":                 "deny",
		"--command=drop table x":               "deny",
		"-cdrop table x":                       "deny",
		"wipe.sql":                             "deny",
		"--file=wipe.sql":                      "deny",
		".read wipe.sql":                       "deny",
		"-- a = b\ndelete from x; drop view y": "deny",
	} {
		if got := judge(question{Argv: []string{"psql", arg}, Dir: dir}); got.Decision != want {
			t.Errorf("%q: got %+v, want %s", arg, got, want)
		}
	}
}
