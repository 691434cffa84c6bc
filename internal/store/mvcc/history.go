package mvcc

import (
	"slices"
	"sort"
)

// version is all that is known of one change to a key, short of its value.
type version struct {
	revision Revision
	created  Revision
	number   int64 // 0 marks a deletion.
	lease    int64
	step     uint32
	size     uint32 // Of the value.
}

func (v version) at() position  { return position{v.revision, int64(v.step)} }
func (v version) deleted() bool { return v.number == 0 }

// history is a key's versions, as read from a leaf.
type history struct {
	key    []byte // Part of the leaf, so valid only until that changes.
	latest version
	// older is nil, or has the other versions, oldest first. Copies of the history share it, so what it points to is never changed.
	older *[]version
}

func (h *history) earlier() []version {
	if h.older == nil {
		return nil
	}
	return *h.older
}

// version returns the i-th oldest.
func (h *history) version(i int) version {
	if earlier := h.earlier(); i < len(earlier) {
		return earlier[i]
	}
	return h.latest
}

// upTo counts the versions made at or before rev.
func (h *history) upTo(rev Revision) int {
	earlier := h.earlier()
	if h.latest.revision <= rev {
		return len(earlier) + 1
	}
	return sort.Search(len(earlier), func(i int) bool { return earlier[i].revision > rev })
}

// at returns the version that was live at rev.
func (h *history) at(rev Revision) (v version, live bool) {
	if h.latest.revision <= rev {
		v = h.latest
	} else if n := h.upTo(rev); n > 0 {
		v = h.version(n - 1)
	}
	return v, !v.deleted()
}

// trim drops the versions that neither a read nor a watch from rev on can see, and reports whether any is left.
func (h *history) trim(rev Revision, drop func(key []byte, v version)) bool {
	n := h.upTo(rev - 1)
	if n > 0 && n == h.upTo(rev) && !h.version(n-1).deleted() {
		n--
	}
	for i := range n {
		drop(h.key, h.version(i))
	}
	earlier := h.earlier()
	if n >= len(earlier) {
		h.older = nil
	} else if n > 0 {
		h.older = new(slices.Clone(earlier[n:]))
	}
	return n <= len(earlier)
}
