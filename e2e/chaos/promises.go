package chaos

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/cluster"
	"pennant.dev/pennant/e2e/fleet"
)

// watchPromises holds every state of the Apps, the Clusters, the installed pages and the copied Secrets to the promises, until ctx ends.
func (s *soak) watchPromises(ctx context.Context, watches *sync.WaitGroup, broken func(error)) {
	start := func(on *cluster.Cluster, list client.ObjectList, judge func(watch.Event) error, options ...client.ListOption) {
		watches.Go(func() {
			broken(follow(ctx, on, list, func(event watch.Event) error {
				s.count(func(tally *Tally) { tally.Sightings++ })
				return judge(event)
			}, options...))
		})
	}
	start(s.hub(), &fleetv1.ClusterList{}, func(event watch.Event) error { return judgeCluster(event.Object.(*fleetv1.Cluster)) })
	start(s.hub(), &fleetv1.AppList{}, func(event watch.Event) error { return s.judgeApp(ctx, event.Object.(*fleetv1.App)) })
	for _, member := range s.Members {
		seen := &site{name: member, canary: member == s.Members[0], pages: map[string]page{}}
		start(s.Fleet.Cluster(member), &corev1.ConfigMapList{}, func(event watch.Event) error {
			object := event.Object.(*corev1.ConfigMap)
			return seen.judge(object, event.Type == watch.Deleted, s.editLog.of(object.Namespace))
		}, client.MatchingLabels{"chaos": "page"})

		passwords := passwordLog{}
		start(s.Fleet.Cluster(member), &corev1.SecretList{}, func(event watch.Event) error {
			copied := event.Object.(*corev1.Secret)
			if event.Type == watch.Deleted {
				return s.judgeDeletedCopy(ctx, member, copied)
			}
			// A revert brings back the password of the last good content, if a rotation has not passed its own trial yet.
			if seen.canary && copied.Namespace == guarded {
				return nil
			}
			return passwords.judge(member, copied)
		}, onlyCopies)
	}
}

// follow returns judge's first error. Unlike an informer it never backs off, and so misses little after an outage.
func follow(
	ctx context.Context, on *cluster.Cluster, list client.ObjectList, judge func(watch.Event) error, options ...client.ListOption,
) error {
	watcher, err := client.NewWithWatch(on.Config,
		client.Options{Scheme: on.Scheme(), Mapper: on.RESTMapper(), Log: logr.FromSlogHandler(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	for ; ctx.Err() == nil; pause(ctx, 100*time.Millisecond) {
		events, err := watcher.Watch(ctx, list, options...)
		if err != nil {
			continue
		}
		for event := range events.ResultChan() {
			if event.Type == watch.Error {
				break
			}
			if err := judge(event); err != nil {
				events.Stop()
				return err
			}
		}
		events.Stop()
	}
	return ctx.Err()
}

func judgeCluster(member *fleetv1.Cluster) error {
	conditions := member.Status.Conditions
	if !member.Status.Reachable() && !meta.IsStatusConditionPresentAndEqual(conditions, fleetv1.ConditionReady, metav1.ConditionUnknown) {
		return fmt.Errorf("silence became a verdict on cluster %s: %v", member.Name, conditions)
	}
	return saysWhy("cluster "+member.Name, conditions)
}

func (s *soak) judgeApp(ctx context.Context, app *fleetv1.App) error {
	version, ours := versionOf(app)
	if !ours || !slices.Contains(apps, app.Name) || app.Status.ObservedGeneration != app.Generation {
		return nil
	}
	status, current := app.Status, s.editLog.of(app.Name)[version]
	ready := meta.FindStatusCondition(status.Conditions, fleetv1.ConditionReady)
	// The canary of guarded may still be failing on the version before.
	failed := app.Name != guarded && status.Summary != nil && status.Summary.Failed > 0
	switch {
	case app.Name == tried && !current.bad && status.Summary != nil && status.Summary.Failed > 0: // on the version before
		return saysWhy("App "+app.Name, status.Conditions)
	case !current.bad && (failed || meta.IsStatusConditionTrue(status.Conditions, fleetv1.ConditionStalled)):
		return fmt.Errorf("a fault was blamed on version %d of %s, which is good: %v", version, app.Name, status.Conditions)
	case ready == nil || ready.Status != metav1.ConditionTrue:
		return saysWhy("App "+app.Name, status.Conditions)
	case current.bad:
		return fmt.Errorf("version %d of %s is bad, and was called Ready: %s", version, app.Name, ready.Message)
	case ready.Reason == fleetv1.ReasonReady:
		return s.runsEverywhere(ctx, app.Name, current)
	}
	return nil
}

// runsEverywhere checks the word Ready against the clusters themselves, as far as they answer.
func (s *soak) runsEverywhere(ctx context.Context, app string, e edition) error {
	for _, member := range e.clusters {
		var object corev1.ConfigMap
		err := s.Fleet.Cluster(member).Get(ctx, client.ObjectKey{Namespace: app, Name: "page"}, &object)
		if apierrors.IsNotFound(err) && !s.editLog.of(app).leaves(member, e.version) || err == nil && pageOf(&object).version < e.version {
			return fmt.Errorf("version %d of %s was called Ready while %s had %v", e.version, app, member, object.Data)
		}
	}
	return nil
}

func saysWhy(subject string, conditions []metav1.Condition) error {
	if ready := meta.FindStatusCondition(conditions, fleetv1.ConditionReady); ready == nil || ready.Reason == "" || ready.Message == "" {
		return fmt.Errorf("%s does not say whether it is ready, and why: %v", subject, conditions)
	}
	return nil
}

// page is what a cluster was seen to run of one App.
type page struct {
	uid     types.UID
	version int
}

func pageOf(object *corev1.ConfigMap) page {
	version, _ := strconv.Atoi(object.Data["version"]) // the chart wrote a number
	return page{uid: object.UID, version: version}
}

// site remembers the last good page of each App on one cluster.
type site struct {
	name   string
	canary bool
	pages  map[string]page
}

func (s *site) judge(object *corev1.ConfigMap, deleted bool, editions history) error {
	app, now := object.Namespace, pageOf(object)
	before, known := s.pages[app]
	shown := fmt.Sprintf("version %d of %s on %s", now.version, app, s.name)
	switch e := editions[now.version]; {
	case object.Data["cluster"] != s.name:
		return fmt.Errorf("%s was rendered for %s", shown, object.Data["cluster"])
	case !e.selects(s.name):
		return fmt.Errorf("%s is not meant for that cluster", shown)
	case e.bad && !s.canary && app != tried:
		return fmt.Errorf("%s is bad, and got past the canary", shown)
	case now.version < before.version:
		return fmt.Errorf("%s is a downgrade from version %d", shown, before.version)
	case deleted && !editions.leaves(s.name, now.version), known && now.uid != before.uid && !editions.leaves(s.name, before.version):
		return fmt.Errorf("%s was deleted, though nobody asked for that", shown)
	case known && now.uid != before.uid && !editions[:now.version+1].leaves(s.name, before.version):
		return fmt.Errorf("%s was installed again after its removal", shown)
	case !e.bad:
		s.pages[app] = now
	}
	return nil
}

func (s *soak) hub() *cluster.Cluster { return s.Fleet.Cluster(fleet.Hub) }
