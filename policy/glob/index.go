package glob

import (
	"math/bits"
	"slices"
	"strings"
)

// clueLength is how many bytes of a name's start or end go into a clue.
const clueLength = 16

// clue is the hash of something that every path which matches a pattern has: a
// whole name, or the start or the end of one.
type clue uint64

const (
	wholeSeed clue = 0xcbf29ce484222325 + iota<<32
	startSeed
	endSeed
)

func (c clue) add(b byte) clue { return (c ^ clue(b)) * 0x100000001b3 }

func (c clue) addAll(text string) clue {
	for i := range len(text) {
		c = c.add(text[i])
	}
	return c
}

// Index finds the patterns that match a path. Each pattern is filed under its
// rarest clue, so that a search tries few of them however many there are.
type Index struct {
	patterns []Pattern
	byClue   map[clue][]int32
	// clueless patterns are tried for every path.
	clueless []int32
	// seen has a bit for each clue in use, and spares most look-ups in byClue.
	seen [1024]uint64
	// starts and ends have a bit for each length of clue in use.
	starts, ends uint32
}

// NewIndex indexes the patterns, and keeps the slice.
func NewIndex(patterns []Pattern) *Index {
	x := &Index{patterns: patterns, byClue: make(map[clue][]int32, len(patterns))}
	clues := make([][]clue, len(patterns))
	counts := make(map[clue]int, len(patterns))
	for i := range patterns {
		clues[i] = x.cluesOf(&patterns[i])
		for _, c := range clues[i] {
			counts[c]++
		}
	}
	for i, found := range clues {
		if len(found) == 0 {
			x.clueless = append(x.clueless, int32(i))
			continue
		}
		rarest := slices.MinFunc(found, func(a, b clue) int { return counts[a] - counts[b] })
		x.byClue[rarest] = append(x.byClue[rarest], int32(i))
		x.seen[rarest>>54] |= 1 << (rarest & 63)
	}
	return x
}

// cluesOf lists a pattern's last few clues, the last first.
func (x *Index) cluesOf(p *Pattern) []clue {
	found := make([]clue, 0, 4)
	for _, s := range slices.Backward(p.rest) {
		text := Lower(s.text, nil)
		if !s.wild {
			found = append(found, wholeSeed.addAll(text))
			continue
		}
		if n := min(strings.IndexAny(text, wildcards+`\`), clueLength); n > 0 {
			found = append(found, startSeed.addAll(text[:n]))
			x.starts |= 1 << n
		}
		if n := min(len(text)-1-strings.LastIndexAny(text, wildcards+`]\`), clueLength); n > 0 {
			c := endSeed
			for i := range n {
				c = c.add(text[len(text)-1-i])
			}
			found = append(found, c)
			x.ends |= 1 << n
		}
	}
	for root := p.Root; len(root) > 1 && len(found) < cap(found); {
		slash := strings.LastIndexByte(root, '/')
		found, root = append(found, wholeSeed.addAll(Lower(root[slash+1:], nil))), root[:max(slash, 0)]
	}
	return found
}

// Matches appends to found the numbers of the patterns that match, in order.
func (x *Index) Matches(at Path, found []int32) []int32 {
	found = append(found, x.clueless...)
	for rest := strings.TrimPrefix(at.lower, "/"); rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		found = x.filed(wholeSeed.addAll(name), found)
		start, end := startSeed, endSeed
		for n := 1; n <= min(len(name), bits.Len32(x.starts|x.ends)); n++ {
			start, end = start.add(name[n-1]), end.add(name[len(name)-n])
			if x.starts>>n&1 != 0 && x.knows(start) {
				found = x.filed(start, found)
			}
			if x.ends>>n&1 != 0 && x.knows(end) {
				found = x.filed(end, found)
			}
		}
	}
	kept := found[:0]
	for _, i := range found {
		if x.patterns[i].Match(at) {
			kept = append(kept, i)
		}
	}
	slices.Sort(kept)
	return slices.Compact(kept)
}

func (x *Index) knows(c clue) bool { return x.seen[c>>54]>>(c&63)&1 != 0 }

func (x *Index) filed(c clue, found []int32) []int32 {
	if !x.knows(c) {
		return found
	}
	return append(found, x.byClue[c]...)
}
