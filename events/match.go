package events

import (
	"fmt"
	"slices"
	"strings"
)

// SelectTypes returns those of the known types that the patterns name. A pattern is a type, or the
// start of some followed by "*", as in "goal.*". One that names none is an error, since it is likely misspelt.
func SelectTypes(known []Type, patterns []string) (selected []Type, err error) {
	for _, pattern := range patterns {
		before := len(selected)
		start, open := strings.CutSuffix(pattern, "*")
		for _, t := range known {
			if string(t) == pattern || open && strings.HasPrefix(string(t), start) {
				selected = append(selected, t)
			}
		}
		if len(selected) == before {
			return nil, fmt.Errorf(`%.80q is no type of event: use one such as "goal.achieved", or a pattern such as "goal.*"`, pattern)
		}
	}
	slices.Sort(selected)
	return slices.Compact(selected), nil
}
