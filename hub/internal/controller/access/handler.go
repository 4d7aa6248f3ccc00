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

// Handler takes agents' access reports, and answers with their desired access. That comes from
// stored statuses alone, so no agent holds a grant that a restarted hub would not know of.
type Handler struct {
	options   Options
	cache     client.Reader
	templates *templateCache
	// onReport is called after each report.
	onReport func(ctx context.Context, cluster string, targetsChanged bool)

	mu sync.Mutex
	// clusters has no entry for a cluster with no targets and no grants.
	clusters map[string]clusterState
}

// clusterState is what the hub knows of access on one cluster. Its report is replaced whole, so readers may share it.
type clusterState struct {
	desiredDigest, reportDigest string
	report                      messaging.AccessReport
}

func (h *Handler) stateOf(cluster string) clusterState {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.clusters[cluster]
}

func (h *Handler) update(cluster string, change func(*clusterState)) clusterState {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.clusters[cluster]
	change(&s)
	h.clusters[cluster] = s
	if s.desiredDigest == "" && s.reportDigest == "" {
		delete(h.clusters, cluster)
	}
	return s
}

func (h *Handler) report(cluster string) messaging.AccessReport { return h.stateOf(cluster).report }

// Access implements msgserver.AccessHandler.
func (h *Handler) Access(ctx context.Context, cluster, digest string, report messaging.AccessReport) (messaging.DesiredAccess, error) {
	desired, err := h.desiredFor(ctx, cluster)
	if err != nil {
		return desired, err
	}
	var changed bool
	h.update(cluster, func(s *clusterState) {
		// An agent that has just started has not looked for its targets yet, so its last report on them stands.
		if report.Applied == "" && len(report.Targets) == 0 && desired.Digest != "" {
			report.Targets = s.report.Targets
		}
		changed = !slices.Equal(s.report.Targets, report.Targets)
		s.reportDigest, s.report = digest, report
	})
	h.onReport(ctx, cluster, changed)
	desired.Now = h.options.Clock.Now()
	return desired, nil
}

// reconcile nudges a cluster whose desired access has changed.
func (h *Handler) reconcile(ctx context.Context, cluster reconcile.Request) (reconcile.Result, error) {
	desired, err := h.desiredFor(ctx, cluster.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	deleted := h.cache.Get(ctx, cluster.NamespacedName, &fleetv1.Cluster{}, client.UnsafeDisableDeepCopy) != nil
	state := h.update(cluster.Name, func(s *clusterState) {
		s.desiredDigest = desired.Digest
		if deleted {
			*s = clusterState{}
		}
	})
	if state.desiredDigest != state.report.Applied {
		h.options.Nudge(cluster.Name)
	}
	return reconcile.Result{}, nil
}

func (h *Handler) desiredFor(ctx context.Context, name string) (messaging.DesiredAccess, error) {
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
		if requests[i].Status.Granted != nil {
			grants = append(grants, desiredGrant(&requests[i], cluster, templates))
		}
	}
	slices.SortFunc(grants, func(a, b messaging.DesiredGrant) int { return cmp.Compare(a.Request, b.Request) })
	return messaging.NewDesiredAccess(targets[:min(len(targets), messaging.MaxTargets)], grants)
}

func desiredGrant(request *fleetv1.AccessRequest, cluster *fleetv1.Cluster, templates []*template) messaging.DesiredGrant {
	spec, status := &request.Spec, &request.Status
	desired := messaging.DesiredGrant{Request: request.UID, Recorded: len(status.Commands)}
	switch {
	case request.Withdrawn() || status.Phase != fleetv1.AccessGranting && status.Phase != fleetv1.AccessActive:
		desired.Withdrawn = true
	case status.StartedAt == nil:
		// If the cache is behind, the template is not found. Without terms, the agent grants nothing yet.
		desired.Pending = true
		i := slices.IndexFunc(templates, func(t *template) bool { return t.granted() == *status.Granted })
		if i >= 0 {
			desired.Terms = &agentv1.AccessTerms{
				Request: request.Namespace + "/" + request.Name, Requester: spec.Requester, Reason: spec.Reason, Pod: spec.Pod,
				Target: status.Granted.Target, Mode: status.Granted.Mode, Clone: templates[i].Spec.Clone, ExpiresAt: *status.ExpiresAt,
				KubectlAccess: status.Granted.KubectlAccess,
			}
			desired.Terms.Grant, _ = templates[i].grantOn(cluster) // the template covers the cluster
		}
	}
	return desired
}

func grantIn(report messaging.AccessReport, request types.UID) *messaging.GrantReport {
	for i := range report.Grants {
		if report.Grants[i].Request == request {
			return &report.Grants[i]
		}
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

// Behind says whether a cluster has yet to apply its desired access, or to send the report whose digest is in its heartbeat.
func (h *Handler) Behind(cluster, reported string) bool {
	s := h.stateOf(cluster)
	return reported != s.reportDigest || s.desiredDigest != s.report.Applied
}
