package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

// GetApp reads an App in the user's namespace.
func (c *Cluster) GetApp(ctx context.Context, name string) (*fleetv1.App, error) {
	app, key := &fleetv1.App{}, client.ObjectKey{Namespace: c.Namespace, Name: name}
	return app, ExplainNotFound(c.Get(ctx, key, app), AppKind.Name, key)
}

// GetCluster reads a Cluster.
func (c *Cluster) GetCluster(ctx context.Context, name string) (*fleetv1.Cluster, error) {
	cluster, key := &fleetv1.Cluster{}, client.ObjectKey{Name: name}
	return cluster, ExplainNotFound(c.Get(ctx, key, cluster), ClusterKind.Name, key)
}

// Clusters lists the fleet's Clusters.
func (c *Cluster) Clusters(ctx context.Context, options ...client.ListOption) ([]fleetv1.Cluster, error) {
	var list fleetv1.ClusterList
	if err := c.List(ctx, &list, options...); err != nil {
		return nil, fmt.Errorf("listing clusters: %w", err)
	}
	return list.Items, nil
}

// VisibleClusters is like Clusters, but returns none for a user who may not list them.
func (c *Cluster) VisibleClusters(ctx context.Context) ([]fleetv1.Cluster, error) {
	clusters, err := c.Clusters(ctx)
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return clusters, err
}

// Revisions lists an App's revisions, and leaves out those of an earlier App of the same name.
func (c *Cluster) Revisions(ctx context.Context, app *fleetv1.App) ([]fleetv1.AppRevision, error) {
	var list fleetv1.AppRevisionList
	if err := c.List(ctx, &list, client.InNamespace(app.Namespace)); err != nil {
		return nil, fmt.Errorf("listing revisions: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(revision fleetv1.AppRevision) bool { return !metav1.IsControlledBy(&revision, app) }), nil
}

// RequireRevision fails unless the hub still keeps a revision of an App.
func (c *Cluster) RequireRevision(ctx context.Context, app *fleetv1.App, number int64) error {
	var revision fleetv1.AppRevision
	err := c.Get(ctx, client.ObjectKey{Namespace: app.Namespace, Name: fleetv1.RevisionName(app.Name, number)}, &revision)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading revision %d: %w", number, err)
	}
	if !metav1.IsControlledBy(&revision, app) {
		return fmt.Errorf("%s has no revision %d; 'pennant rollout history %[1]s' lists those that are kept", app.Name, number)
	}
	return nil
}

// agePerCluster spares the API server: a fleet of 1,000, whose list is megabytes, is listed every 5 s.
const agePerCluster = 5 * time.Millisecond

// ClusterCache is a recent list of the fleet's Clusters. It is empty for a user
// who may not list them, who then gets only what each App's own status says.
type ClusterCache struct {
	Hub    *Cluster
	Items  []fleetv1.Cluster
	size   int
	listed time.Time
}

// Refresh lists the Clusters if the last list is old. The first call only counts them, so that a short wait stays short.
func (v *ClusterCache) Refresh(ctx context.Context) error {
	if v.listed.IsZero() {
		var first fleetv1.ClusterList
		if err := v.Hub.List(ctx, &first, client.Limit(1)); err != nil && !apierrors.IsForbidden(err) {
			return fmt.Errorf("listing clusters: %w", err)
		}
		v.size, v.listed = int(ptr.Deref(first.RemainingItemCount, 0)), time.Now()
	}
	if time.Since(v.listed) < time.Duration(v.size)*agePerCluster {
		return nil
	}
	return v.List(ctx)
}

// List reads the Clusters now.
func (v *ClusterCache) List(ctx context.Context) error {
	clusters, err := v.Hub.VisibleClusters(ctx)
	if err == nil {
		v.Items, v.size, v.listed = clusters, len(clusters), time.Now()
	}
	return err
}

// Names returns the names of some Clusters.
func Names(clusters []fleetv1.Cluster) (names []string) {
	for i := range clusters {
		names = append(names, clusters[i].Name)
	}
	return names
}
