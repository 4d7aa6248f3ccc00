package view

import (
	"fmt"
	"maps"
	"slices"
)

// versionsShown keeps the line short in a fleet that has been neglected.
const versionsShown = 4

// Skew says which versions run, if the agents differ from each other or from the hub. Otherwise it is "".
func (s *Status) Skew() string {
	clusters := map[string]int{}
	for _, c := range s.Clusters {
		if c.AgentVersion != "" {
			clusters[c.AgentVersion]++
		}
	}
	if len(clusters) == 0 || len(clusters) == 1 && (s.HubVersion == "" || clusters[s.HubVersion] > 0) {
		return ""
	}
	var parts []string
	for _, version := range slices.Sorted(maps.Keys(clusters)) {
		parts = append(parts, version+" on "+Count(clusters[version], "cluster"))
	}
	if hidden := len(parts) - versionsShown; hidden > 0 {
		parts = append(parts[:versionsShown], fmt.Sprintf("and %d more", hidden))
	}
	return join("; ", "Version skew: agents run "+join(", ", parts...), prefixed("the hub runs ", s.HubVersion))
}
