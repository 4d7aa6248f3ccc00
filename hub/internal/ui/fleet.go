package ui

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/view"
)

// Up to this many columns have room for words in their cells.
const roomyColumns = 6

// fleetPage is the map. Its filter is the page's query, so that a reload keeps it.
type fleetPage struct {
	*view.Map
	Query url.Values
	// Clusters counts the whole fleet.
	Clusters int
	// BadLabels says why the label filter is ignored.
	BadLabels string
}

func (d *Dashboard) fleet(r *http.Request) (*fleetPage, error) {
	var clusters fleetv1.ClusterList
	if err := d.Hub.List(r.Context(), &clusters); err != nil {
		return nil, err
	}
	var apps fleetv1.AppList
	if err := d.Hub.List(r.Context(), &apps); err != nil {
		return nil, err
	}
	p := &fleetPage{Query: r.URL.Query(), Clusters: len(clusters.Items)}
	typed := func(key string) string { return strings.ToLower(strings.TrimSpace(p.Query.Get(key))) }
	number, _ := strconv.Atoi(p.Query.Get("page")) // anything else means the first
	filter := view.MapFilter{
		Namespace: d.Namespace, Name: typed("name"), App: typed("app"), State: view.State(p.Query.Get("state")), Page: max(number, 1) - 1,
	}
	if selector, err := labels.Parse(p.Query.Get("labels")); err == nil {
		filter.Labels = selector
	} else {
		p.BadLabels = fmt.Sprintf("The labels are ignored: %v. Write them as in env=prod,region in (eu,us).", err)
	}
	p.Map = view.NewMap(clusters.Items, apps.Items, filter)
	return p, nil
}

func (p *fleetPage) States() []view.State { return view.States() }

func (p *fleetPage) Roomy() bool { return len(p.Columns) <= roomyColumns }

// Heading names a column, with its namespace only if the page has Apps of several.
func (p *fleetPage) Heading(app agentv1.AppReference) string {
	if p.Columns[0].Namespace == p.Columns[len(p.Columns)-1].Namespace {
		return app.Name
	}
	return app.String()
}

// First and Last number the rows of this page among all that match.
func (p *fleetPage) First() int { return p.Page*view.MapRows + 1 }
func (p *fleetPage) Last() int  { return p.Page*view.MapRows + len(p.Rows) }

// Turn leads to a page before or after this one.
func (p *fleetPage) Turn(pages int) string { return p.with("page", strconv.Itoa(p.Page+1+pages)) }

// Toggle leads to the clusters in one state, or back from there.
func (p *fleetPage) Toggle(state view.State) string {
	if p.Query.Get("state") == string(state) {
		return p.with("state", "")
	}
	return p.with("state", string(state))
}

func (p *fleetPage) with(key, value string) string {
	query := maps.Clone(p.Query)
	query.Del("page")
	query.Set(key, value)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return "/?" + query.Encode()
}
