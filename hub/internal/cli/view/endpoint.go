package view

import (
	"io"
	"strings"
	"time"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/print"
	"pennant.dev/pennant/messaging"
)

// Announcement is the hub's addresses and CAs, and which clusters have stored them.
type Announcement struct {
	Addresses []string `json:"addresses"`
	Trusted   []string `json:"trusted"`
	// Heard counts the enrolled clusters that have stored both.
	Heard   int       `json:"heard"`
	Unheard []Unheard `json:"unheard"`
	// OwnAddresses names the clusters that dial their chart's hubAddresses, whatever they hear.
	OwnAddresses []string `json:"ownAddresses,omitempty"`
}

// Unheard is a cluster that has yet to store the announcement.
type Unheard struct {
	Name    string   `json:"name"`
	Silence *Silence `json:"silence,omitempty"`
}

// NewAnnouncement compares an endpoint with what each agent has stored.
func NewAnnouncement(endpoint messaging.Endpoint, clusters []fleetv1.Cluster) *Announcement {
	a, digest := &Announcement{Addresses: endpoint.Addresses, Trusted: endpoint.Pins(), Unheard: []Unheard{}}, endpoint.Digest()
	for i := range clusters {
		cluster := &clusters[i]
		if identity := cluster.Spec.Identity; identity.Key == "" && !identity.Waiting() {
			continue
		}
		if cluster.Status.Endpoint.Digest == digest {
			a.Heard++
		} else {
			a.Unheard = append(a.Unheard, Unheard{Name: cluster.Name, Silence: silenceOf(cluster)})
		}
		if cluster.Status.Endpoint.OwnAddresses {
			a.OwnAddresses = append(a.OwnAddresses, cluster.Name)
		}
	}
	return a
}

// UnheardNames returns the names of the clusters that have not heard.
func (a *Announcement) UnheardNames() (names []string) {
	for _, cluster := range a.Unheard {
		names = append(names, cluster.Name)
	}
	return names
}

// Write prints the endpoint, and the first of the clusters that it does not reach yet.
func (a *Announcement) Write(w io.Writer, now time.Time) {
	print.Linef(w, "Addresses:  %s", strings.Join(a.Addresses, ", "))
	print.Linef(w, "Trusted:    %s", strings.Join(a.Trusted, ", "))
	print.Linef(w, "Heard by:   %d of %s", a.Heard, Count(a.Heard+len(a.Unheard), "cluster"))
	rows := [][]string{{"CLUSTER", "DETAIL"}}
	for _, cluster := range a.Unheard {
		detail := "hears within a heartbeat or two"
		if cluster.Silence != nil {
			detail = cluster.Silence.describe(now)
		}
		rows = append(rows, []string{cluster.Name, "has not heard: " + detail})
	}
	for _, name := range a.OwnAddresses {
		rows = append(rows, []string{name, "dials only the hubAddresses of its own chart"})
	}
	if len(rows) > 1 {
		print.Linef(w, "")
		print.Table(w, rows[:min(len(rows), 1+rowsShown)])
	}
	if left := len(rows) - 1 - rowsShown; left > 0 {
		print.Linef(w, "… and %d more; 'pennant endpoint -o json' lists all.", left)
	}
}
