// Package e2e tests the real binary from outside, headless and in a real PTY, as
// an ordinary user. Start with newProject in project_test.go; the transcripts in
// testdata/script use the same harness through script_test.go.
package e2e
