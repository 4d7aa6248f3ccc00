// Package chart is the controller of Chart objects. Each pass reads a release's
// history, names its state, and takes the action that the state calls for.
package chart

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-multierror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"pennant.dev/pennant/agent/internal/health"
	"pennant.dev/pennant/agent/internal/helm"
	"pennant.dev/pennant/agent/internal/installation"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// Setup adds the controller to a manager.
func Setup(mgr manager.Manager, keeper *installation.Keeper) error {
	cluster, err := helm.NewCluster(mgr.GetConfig(), keeper.Workers, keeper.Memory)
	if err != nil {
		return fmt.Errorf("preparing Helm: %w", err)
	}
	watcher, err := watch.New(mgr, watch.Helm)
	if err != nil {
		return fmt.Errorf("watching releases: %w", err)
	}
	return keeper.Controller(mgr, &agentv1.Chart{}).
		WatchesRawSource(watcher.Source()).
		WithOptions(controller.Options{
			// With a worker for every App, a slow hook holds back no other.
			MaxConcurrentReconciles: messaging.MaxApps,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, time.Minute),
		}).
		Complete(&reconciler{
			client:  keeper.Own,
			cache:   mgr.GetCache(),
			keeper:  keeper,
			cluster: cluster,
			watcher: watcher,
			checker: health.NewChecker(watcher, keeper.Clock),
		})
}

type reconciler struct {
	client  client.Client
	cache   client.Reader
	keeper  *installation.Keeper
	cluster *helm.Cluster
	watcher *watch.Watcher
	checker *health.Checker

	// memories holds a *memory for the key of each Chart.
	memories sync.Map
	// acting holds the key of each release that a pass is acting on. Two Charts may name one release.
	acting sync.Map
}

// memory is what one pass over a Chart leaves for the next. Losing it costs only work.
type memory struct {
	uid        types.UID
	generation int64
	attempts   attempts
	inventory  *inventory
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	// The cache could lack the last pass's status, or a new cordon.
	chart := &agentv1.Chart{}
	err := r.client.Get(ctx, request.NamespacedName, chart)
	if apierrors.IsNotFound(err) {
		r.memories.Delete(request.NamespacedName)
		r.checker.Forget(request.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}

	p := &pass{reconciler: r, Pass: r.keeper.Begin(chart), chart: chart, key: request.NamespacedName, memory: r.recall(chart)}
	ctx = r.keeper.ConfineInstallation(ctx, chart)
	err = p.run(ctx)
	denial := installation.Denial(ctx, err)
	switch {
	case ctx.Err() != nil:
		return reconcile.Result{}, nil //nolint:nilerr // The manager is stopping, and the next one carries on.
	case errors.Is(err, helm.ErrObsolete):
		return reconcile.Result{}, nil // the change has queued another pass
	case denial != nil:
		err = nil
		p.notApplied(denial)
	case apierrors.IsConflict(err):
		err = nil
		p.Recheck(time.Second)
	case err != nil:
		p.Set(agentv1.ConditionHealthy, metav1.ConditionUnknown, agentv1.ReasonUnreadable, err.Error())
	}
	if err := multierror.Append(err, p.Save(ctx)).ErrorOrNil(); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: p.RecheckIn}, nil
}

func (r *reconciler) recall(chart *agentv1.Chart) *memory {
	stored, _ := r.memories.LoadOrStore(client.ObjectKeyFromObject(chart), &memory{})
	m := stored.(*memory)
	if m.uid != chart.UID || m.generation != chart.Generation {
		m.uid, m.generation = chart.UID, chart.Generation
		m.attempts = attempts{}
	}
	return m
}
