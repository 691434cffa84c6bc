package daemon

// Judge says which settings would stop a member's start and which would have no effect, without starting one.
// Unlike a start, it doesn't end at the first refusal.
func Judge(args, environ []string) (refusals, ignored []string) {
	c := &config{given: map[string]string{}}
	table := settings(c)
	if err := c.gather(table, args, environ); err != nil {
		return []string{err.Error()}, nil
	}
	for _, s := range table {
		if err := c.apply(s); err != nil {
			refusals = append(refusals, err.Error())
		}
	}
	for _, n := range c.notices {
		ignored = append(ignored, n.setting+": "+n.message)
	}
	return refusals, ignored
}
