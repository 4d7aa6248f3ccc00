package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// Desk answers agents. Orders are made from stored statuses alone, so no agent
// ever holds a grant that the hub could forget.
type Desk struct {
	options   Options
	cache     client.Reader
	templates *templateCache
	// onReport is called after each report.
	onReport func(ctx context.Context, cluster string, targetsChanged bool)

	mu sync.Mutex
	// clusters has no entry for a cluster that has nothing to do with access.
	clusters map[string]clusterState
}

// clusterState is one cluster. Its report is replaced, and never changed.
type clusterState struct {
	// desiredDigest is the digest of its orders, and reported that of its report.
	desiredDigest, reportDigest string
	report                      messaging.AccessReport
}

func (h *Desk) stateOf(cluster string) clusterState {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.clusters[cluster]
}

func (h *Desk) update(cluster string, change func(*clusterState)) clusterState {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.clusters[cluster]
	change(&s)
	if h.clusters[cluster] = s; s.desiredDigest == "" && s.reportDigest == "" {
		delete(h.clusters, cluster)
	}
	return s
}

func (h *Desk) report(cluster string) messaging.AccessReport { return h.stateOf(cluster).report }

// Access implements msgserver.AccessHandler.
func (h *Desk) Access(ctx context.Context, cluster, digest string, report messaging.AccessReport) (messaging.DesiredAccess, error) {
	orders, err := h.desired(ctx, cluster)
	if err != nil {
		return orders, err
	}
	var changed bool
	h.update(cluster, func(s *clusterState) {
		// An agent that has just started does not know its targets yet, which says nothing of them.
		if report.Applied == "" && len(report.Targets) == 0 && orders.Digest != "" {
			report.Targets = s.report.Targets
		}
		changed = !slices.Equal(s.report.Targets, report.Targets)
		s.reportDigest, s.report = digest, report
	})
	h.onReport(ctx, cluster, changed)
	orders.Now = h.options.Clock.Now()
	return orders, nil
}

// reconcile nudges a cluster whose orders have changed.
func (h *Desk) reconcile(ctx context.Context, cluster reconcile.Request) (reconcile.Result, error) {
	orders, err := h.desired(ctx, cluster.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	gone := h.cache.Get(ctx, cluster.NamespacedName, &fleetv1.Cluster{}, client.UnsafeDisableDeepCopy) != nil
	if s := h.update(cluster.Name, func(s *clusterState) {
		if s.desiredDigest = orders.Digest; gone {
			*s = clusterState{}
		}
	}); s.desiredDigest != s.report.Applied {
		h.options.Nudge(cluster.Name)
	}
	return reconcile.Result{}, nil
}

func (h *Desk) desired(ctx context.Context, name string) (messaging.DesiredAccess, error) {
	var cluster fleetv1.Cluster
	if err := h.cache.Get(ctx, client.ObjectKey{Name: name}, &cluster, client.UnsafeDisableDeepCopy); err != nil {
		return messaging.DesiredAccess{}, client.IgnoreNotFound(err)
	}
	templates, err := h.templates.list(ctx)
	if err != nil {
		return messaging.DesiredAccess{}, err
	}
	requests, err := unfinishedOn(ctx, h.cache, name)
	return desiredAccess(&cluster, templates, requests), err
}

func desiredAccess(cluster *fleetv1.Cluster, templates []*template, requests []fleetv1.AccessRequest) messaging.DesiredAccess {
	templates = slices.DeleteFunc(slices.Clone(templates), func(t *template) bool { return t.checkCluster(cluster) != nil })
	var targets []agentv1.AccessTarget
	for _, t := range templates {
		targets = append(targets, t.Spec.Target)
	}
	slices.SortFunc(targets, func(a, b agentv1.AccessTarget) int { return strings.Compare(a.String(), b.String()) })
	targets = slices.Compact(targets)

	var grants []messaging.DesiredGrant
	for i := range requests {
		if request := &requests[i]; request.Status.Granted != nil {
			grants = append(grants, desiredGrant(request, cluster, templates))
		}
	}
	slices.SortFunc(grants, func(a, b messaging.DesiredGrant) int { return cmp.Compare(a.Request, b.Request) })
	return messaging.NewDesiredAccess(targets[:min(len(targets), messaging.MaxTargets)], grants)
}

func desiredGrant(request *fleetv1.AccessRequest, cluster *fleetv1.Cluster, templates []*template) messaging.DesiredGrant {
	spec, status := &request.Spec, &request.Status
	order := messaging.DesiredGrant{Request: request.UID, Recorded: len(status.Commands)}
	switch {
	case request.Withdrawn() || status.Phase != fleetv1.AccessGranting && status.Phase != fleetv1.AccessActive:
		order.Withdrawn = true
	case status.StartedAt == nil:
		// If the cache is behind, the order has no terms for a moment, and so gives nothing yet.
		order.Pending = true
		if i := slices.IndexFunc(templates, func(t *template) bool { return t.granted() == *status.Granted }); i >= 0 {
			order.Terms = &agentv1.AccessTerms{
				Request: request.Namespace + "/" + request.Name, Requester: spec.Requester, Reason: spec.Reason, Pod: spec.Pod,
				Target: status.Granted.Target, Mode: status.Granted.Mode, Clone: templates[i].Spec.Clone, ExpiresAt: *status.ExpiresAt,
				KubectlAccess: status.Granted.KubectlAccess,
			}
			order.Terms.Grant, _ = templates[i].grantOn(cluster) // the template covers the cluster
		}
	}
	return order
}

func grantIn(report messaging.AccessReport, request types.UID) *messaging.GrantReport {
	if i := slices.IndexFunc(report.Grants, func(grant messaging.GrantReport) bool { return grant.Request == request }); i >= 0 {
		return &report.Grants[i]
	}
	return nil
}

// finished says whether a request is over, and its record complete.
func finished(request *fleetv1.AccessRequest) bool {
	return request.Status.Phase.Over() && (request.Status.Granted == nil || request.Status.EndedAt != nil)
}

// unfinishedOn returns the cache's own copies, which must not be changed.
func unfinishedOn(ctx context.Context, cache client.Reader, cluster string) ([]fleetv1.AccessRequest, error) {
	var requests fleetv1.AccessRequestList
	if err := cache.List(ctx, &requests, client.MatchingFields{byCluster: cluster}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing AccessRequests: %w", err)
	}
	return requests.Items, nil
}

// Behind says whether a cluster has orders to carry out, or a report that the hub lacks. reported is from its heartbeat.
func (h *Desk) Behind(cluster, reported string) bool {
	s := h.stateOf(cluster)
	return reported != s.reportDigest || s.desiredDigest != s.report.Applied
}
