package housekeeping

import (
	"k8s.io/apimachinery/pkg/types"
)

// families finds an owner's dependents by its UID.
type families map[types.UID]*family

// A family is the dependents of one owner, which may be gone.
type family struct {
	dependents map[*object]struct{}
	// kind is the one that the references give the owner. It is empty if they disagree.
	kind string
	// buried says that the owner's deletion was seen. That is all there is to go by once its CRD has gone too.
	buried bool
}

// replace follows a change of an object. Either may be nil.
func (fs families) replace(before, after *object) {
	if after != nil {
		if f := fs[after.uid]; f != nil {
			f.buried = false // The store was restored.
		}
		for _, handle := range after.owners {
			fs.join(handle.Value(), after)
		}
	}
	if before != nil {
		for _, handle := range before.owners {
			fs.leave(handle.Value().uid, before)
		}
	}
}

func (fs families) join(ref owner, dependent *object) {
	f := fs[ref.uid]
	if f == nil {
		f = &family{dependents: map[*object]struct{}{}, kind: ref.kind}
		fs[ref.uid] = f
	}
	f.dependents[dependent] = struct{}{}
	if f.kind != ref.kind {
		f.kind = ""
	}
}

func (fs families) leave(uid types.UID, dependent *object) {
	if f := fs[uid]; f != nil {
		if delete(f.dependents, dependent); len(f.dependents) == 0 {
			delete(fs, uid)
		}
	}
}

func (fs families) bury(uid types.UID) {
	if f := fs[uid]; f != nil {
		f.buried = true
	}
}

func (fs families) dependents(uid types.UID) map[*object]struct{} {
	if f := fs[uid]; f != nil {
		return f.dependents
	}
	return nil
}
