package supervisor

import "testing"

func TestMemoryIsReturnedOnceAfterEachBurst(t *testing.T) {
	const mib = 1 << 20
	var lulls lullFinder
	var total uint64
	for i, second := range []struct {
		allocated uint64
		lull      bool
	}{
		{5 * mib, false}, {0, false}, // A start leaves too little to be worth a collection.
		{40 * mib, false}, {mib, false}, {1000, true}, {1000, false}, {0, false},
		{9 * mib, false}, {0, false}, {9 * mib, false}, {0, true},
	} {
		if total += second.allocated; lulls.begins(total) != second.lull {
			t.Errorf("second %d: a lull is %t, want %t", i, !second.lull, second.lull)
		}
	}
}
