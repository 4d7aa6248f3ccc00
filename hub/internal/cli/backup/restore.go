package backup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/broker/certificate"
	"pennant.dev/pennant/hub/internal/controller/revision"
	"pennant.dev/pennant/hub/internal/server/crds"
	"pennant.dev/pennant/hub/internal/state/hubhold"
)

const restoreWorkers = 16

// Outcome names what a person should look at after a restore. Each list is sorted.
type Outcome struct {
	// Kept are the Secrets and ConfigMaps that were there already, with other content.
	Kept []string
	// Paused are the Apps that were in the middle of a staged rollout.
	Paused []string
}

type restorer struct {
	*Backup
	client client.Client

	mu      sync.Mutex
	uids    map[types.UID]types.UID
	outcome Outcome
}

// Restore creates the backup's objects on a cluster where no hub is running, and holds the hub that is to come. It
// deletes no object of a user, and finishes a restore of the same backup that was interrupted.
func (b *Backup) Restore(ctx context.Context, config *rest.Config) (Outcome, error) {
	c, err := connect(config)
	if err != nil {
		return Outcome{}, err
	}
	r := &restorer{Backup: b, client: c, uids: map[types.UID]types.UID{}}
	if err := r.requireEmpty(ctx); err != nil {
		return Outcome{}, err
	}
	if err := crds.Ensure(ctx, c); err != nil {
		return Outcome{}, err
	}
	for wave := range lastWave + 1 {
		if err := r.createWave(ctx, wave); err != nil {
			return Outcome{}, fmt.Errorf("%w\nNo hub has been started, and this command is safe to run again", err)
		}
	}
	if err := r.bindHub(ctx); err != nil {
		return Outcome{}, err
	}
	if err := hubhold.Begin(ctx, c, b.Hub.Namespace); err != nil {
		return Outcome{}, err
	}
	slices.Sort(r.outcome.Kept)
	slices.Sort(r.outcome.Paused)
	return r.outcome, nil
}

func (r *restorer) requireEmpty(ctx context.Context) error {
	for _, kind := range []string{kindCluster, kindApp} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(fleetv1.GroupVersion.WithKind(kind + "List"))
		if err := r.client.List(ctx, &list); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
			return fmt.Errorf("listing %ss: %w", kind, err)
		}
		for _, object := range list.Items {
			if object.Annotations[fleetv1.AnnotationRestoredFrom] != r.ID {
				return fmt.Errorf("this cluster already has %s %s, and a restore needs one with no Clusters and no Apps; "+
					"check the context, or delete them there while no hub is installed", kind, object.Name)
			}
		}
	}
	return nil
}

const lastWave = 2

// waveOf puts an object after its namespace and its owner.
func waveOf(object *unstructured.Unstructured) int {
	switch object.GetKind() {
	case kindNamespace:
		return 0
	case kindRevision:
		return lastWave
	default:
		return 1
	}
}

func (r *restorer) createWave(ctx context.Context, wave int) error {
	owners := maps.Clone(r.uids)
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(restoreWorkers)
	for _, saved := range r.Objects {
		now := time.Now()
		if waveOf(saved) != wave || lapsed(saved, now) {
			continue
		}
		if object := r.copyOf(saved, owners, now); object != nil {
			workers.Go(func() error {
				if err := r.create(ctx, saved, object); err != nil {
					return fmt.Errorf("restoring %s: %w", describe(saved), err)
				}
				return nil
			})
		}
	}
	return workers.Wait()
}

func (r *restorer) create(ctx context.Context, saved, object *unstructured.Unstructured) error {
	err := r.client.Create(ctx, object)
	if apierrors.IsAlreadyExists(err) {
		err = r.meet(ctx, object)
	}
	if err != nil {
		return err
	}
	r.mu.Lock()
	r.uids[saved.GetUID()] = object.GetUID()
	if midRollout(saved) {
		r.outcome.Paused = append(r.outcome.Paused, saved.GetNamespace()+"/"+saved.GetName())
	}
	r.mu.Unlock()

	status := r.statusOf(saved, object.GetGeneration())
	// One with conditions has been restored before, and a hub may have moved it on.
	if _, judged, _ := unstructured.NestedSlice(object.Object, "status", "conditions"); status == nil || judged {
		return nil
	}
	object.Object["status"] = status
	return r.client.Status().Update(ctx, object)
}

// meet reads an object that is there already into the copy's place. Only a CA and a salt are
// overwritten: they are those of a hub with no clusters or Apps, so nothing depends on them.
func (r *restorer) meet(ctx context.Context, object *unstructured.Unstructured) error {
	wanted := object.DeepCopy()
	if err := r.client.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return err
	}
	same := func(field string) bool {
		return equality.Semantic.DeepEqual(object.Object[field], wanted.Object[field])
	}
	switch {
	case same("data") && same("binaryData"):
	case r.isCertificate(object) && object.GetName() == certificate.AuthoritySecret:
		object.Object["data"] = wanted.Object["data"]
		return r.client.Update(ctx, object)
	case object.GetKind() == kindSecret && object.GetName() == revision.SaltSecret:
		// The digests of the restored revisions depend on the salt, and its Secret is immutable.
		if err := r.client.Delete(ctx, object); err != nil {
			return err
		}
		*object = *wanted
		return r.client.Create(ctx, object)
	default:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.outcome.Kept = append(r.outcome.Kept, describe(object))
	}
	return nil
}

func describe(object *unstructured.Unstructured) string {
	if object.GetNamespace() == "" {
		return object.GetKind() + " " + object.GetName()
	}
	return object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName()
}
