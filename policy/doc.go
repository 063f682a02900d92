// Package policy loads rules and judges by them: a Request goes in and a
// Verdict comes out. Start with Load and Policy.Judge.
package policy
