package term

// textID names a string in the text table. Zero is the empty string.
type textID uint32

// textTable holds the clusters and links that cells refer to.
type textTable struct {
	texts []string
	ids   map[string]textID
	size  int // about the bytes held
	live  int // size after the last tidying
}

const (
	textOverhead = 64
	textSlack    = 1 << 20
)

func (x *textTable) get(id textID) string {
	if id == 0 {
		return ""
	}
	return x.texts[id-1]
}

func (x *textTable) intern(text []byte) textID {
	if id, ok := x.ids[string(text)]; ok || len(text) == 0 {
		return id
	}
	if x.ids == nil {
		x.ids = map[string]textID{}
	}
	kept := string(text)
	x.texts = append(x.texts, kept)
	x.size += len(kept) + textOverhead
	x.ids[kept] = textID(len(x.texts))
	return textID(len(x.texts))
}

// tidyTexts forgets the strings that nothing refers to, once they outweigh the
// rest. It renumbers, so no id may be held in a variable across it.
func (t *Terminal) tidyTexts() {
	if t.texts.size < 2*t.texts.live+textSlack {
		return
	}
	old := t.texts
	t.texts = textTable{}
	keep := func(c *cell) {
		if c.glyph&glyphCluster != 0 {
			c.glyph = c.glyph&^glyphValue | glyph(t.texts.intern([]byte(old.get(c.glyph.id()))))
		}
		if c.pen.link != 0 {
			c.pen.link = t.texts.intern([]byte(old.get(c.pen.link)))
		}
	}
	for _, lines := range [][]*line{t.main.lines, t.alt.lines, t.frozen.lines} {
		for _, l := range lines {
			for x := range l.used {
				keep(&l.cells[x])
			}
		}
	}
	for _, cur := range []*cursor{&t.cur, &t.main.saved, &t.alt.saved} {
		cur.pen.link = t.texts.intern([]byte(old.get(cur.pen.link)))
	}
	repeat := cell{glyph: t.repeat}
	keep(&repeat)
	t.repeat = repeat.glyph
	t.texts.live = t.texts.size
}
