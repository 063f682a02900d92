// Package packaging holds the script that makes a release, and the tests, behind
// the tag dist, that belay works once it is installed. Start with the script dist.
package packaging
