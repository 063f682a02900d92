package journal

import (
	"reflect"
	"slices"
	"testing"

	"belay/checkpoint/objects"
	"belay/checkpoint/tree"
)

func sample() *Step {
	file := tree.State{Mode: 0o100644, Size: 3, Hash: objects.Sum([]byte("abc")), Inode: 7, Links: 2, Modified: -5, Changed: 9, Birth: 1, Sparse: true}
	return &Step{
		Mark: Mark{ID: 3, Time: 1e18, Kind: "step", Label: "rm \xff", Run: "r", Through: 5, Ran: true},
		Edits: []Edit{
			{Path: "a/\xff\n", Before: file, Flags: Output, Time: 4, Run: "r"},
			{Path: "/common/link", After: tree.State{Mode: 0o120777, Target: "../x"}, Time: 5},
		},
		Manifest: []objects.Hash{file.Hash},
	}
}

func TestAStepReadsBackAsWritten(t *testing.T) {
	want := sample()
	data := want.encode()
	want.End = int64(len(data))
	if got, ok := parse(data); !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestACutIsNoDamageAndAFlippedBitIs(t *testing.T) {
	data, start := sample().encode(), len(sample().Mark.encode())
	for i := start; i < len(data); i++ {
		if step, ok := parse(data[:i]); !ok || step.Damaged || step.End > int64(i) {
			t.Fatalf("cut at %d: %+v", i, step)
		}
		// The last record only sums the others up.
		data[i] ^= 4
		if step, _ := parse(data); !step.Damaged && i < len(data)-sizeFrame {
			t.Fatalf("a change at %d went unnoticed", i)
		}
		data[i] ^= 4
	}
}

func TestAPathThatLeavesTheWorkspaceIsDamage(t *testing.T) {
	for _, path := range []string{"", "..", "../a", "a/../../b", "/a/../b", "a//b"} {
		if step, _ := parse(Record{Type: TypeBefore, Path: path}.Append(Mark{}.encode())); !step.Damaged || len(step.Edits) > 0 {
			t.Errorf("%q was taken", path)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample().encode(), []byte("\x02\x01a\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data, body []byte) {
		// A frame of the fuzzer's own would rarely have the right checksum.
		step, ok := parse(frame(slices.Clip(data), func(e encoder) encoder { return append(e, body...) }))
		if !ok {
			return
		}
		if again, ok := parse(step.encode()); !ok || again.Damaged || again.Mark != step.Mark || len(again.Edits) != len(step.Edits) {
			t.Errorf("%+v came back as %+v", step, again)
		}
	})
}
