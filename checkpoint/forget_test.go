package checkpoint_test

import (
	"fmt"
	"testing"

	"belay/checkpoint"
)

func TestALongRunForgetsWhatIsGone(t *testing.T) {
	const rounds, files = 12, 100
	r := newRig(t)
	r.start()
	other, err := checkpoint.Open(r.options)
	r.must(err)
	defer other.Close()
	for round := range rounds {
		mark := r.command("commit", func() {
			for i := range files {
				name := fmt.Sprint("object ", round, i)
				r.write(name+".tmp", "")
				r.link(name+".tmp", name)
				r.remove(name + ".tmp")
			}
		})
		_, err := other.Rollback(checkpoint.Request{Mark: mark})
		r.must(err)
	}
	if n := r.store.Remembered(); n > rounds*files*2/3 {
		t.Errorf("%d names are remembered of an empty workspace", n)
	}
}
