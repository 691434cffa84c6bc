package level

// Since returns now if the served level is l or a later one, and otherwise before.
// It is for a wording, a path or a limit that changed without a gate.
func Since[V any](l Level, now, before V) V {
	if AtLeast(l) {
		return now
	}
	return before
}
