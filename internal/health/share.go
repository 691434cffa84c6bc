package health

import (
	"fmt"
	"strings"
)

// A Share is the live data of one resource, in one namespace or in all.
type Share struct {
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Bytes     int64  `json:"bytes"`
}

// ListShares words shares for a person.
func ListShares(shares []Share) string {
	parts := make([]string, len(shares))
	for i, s := range shares {
		if parts[i] = s.Resource; s.Namespace != "" {
			parts[i] += fmt.Sprintf(" in namespace %q", s.Namespace)
		}
		parts[i] += " (" + Mebibytes(s.Bytes) + ")"
	}
	return strings.Join(parts, ", ")
}
