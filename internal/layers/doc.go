// Package layers holds only the test of which package may import which.
package layers
