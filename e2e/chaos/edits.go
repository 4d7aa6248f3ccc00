package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/checkout"
)

// versionAnnotation says which edition an App's spec holds.
const versionAnnotation = "chaos.pennant.dev/version"

// manifests are those of plain. They install the same page and part as the chart.
const manifests = `
apiVersion: v1
kind: ConfigMap
metadata: {name: page, labels: {chaos: page}}
data: {version: "%[1]d", cluster: "${{ cluster.name }}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: part-%[1]d, labels: {chaos: part}}
`

// values are those of the chart.
type values struct {
	Version  int    `json:"version"`
	Cluster  string `json:"cluster"`
	Bad      bool   `json:"bad"`
	Crashing bool   `json:"crashing"`
	Spares   int    `json:"spares"`
}

// install uploads the chart, and returns once every App runs its first edition.
func (s *soak) install(ctx context.Context) error {
	root, err := checkout.Root()
	if err != nil {
		return err
	}
	if _, err := s.Fleet.Pennant(ctx, "apply", steady, "--chart",
		filepath.Join(root, "e2e", "chaos", "chart"), "--selector", "chaos=none"); err != nil {
		return err
	}
	uploaded, err := s.app(ctx, steady)
	if err != nil {
		return err
	}
	s.chart = uploaded.Spec.Chart.Digest
	return s.converge(ctx)
}

// edit changes some of the Apps, and may rotate the Secret. What the hub's API server does not take is tried again by the next edit.
func (s *soak) edit(ctx context.Context, draws *rand.Rand) {
	s.editLog.enter([]string{eager, staged, plain}[draws.IntN(3)], edition{clusters: s.Members})
	if draws.IntN(3) == 0 {
		s.editLog.rotations.Add(1)
	}

	moves, elsewhere := draws.IntN(3) == 0, slices.DeleteFunc(slices.Clone(s.Members), func(string) bool { return draws.IntN(5) < 3 })
	if moves {
		s.editLog.enter(roaming, edition{clusters: elsewhere})
	}
	// Were a rollout of guarded superseded, there would be no telling which version it must go back to.
	if last := s.editLog.of(guarded).latest(); s.rolloutEnded(ctx, guarded, last) == nil {
		s.editLog.enter(guarded, edition{clusters: s.Members, bad: !last.bad})
	}
	s.editTried(ctx, moves)
	if err := s.storeAll(ctx); err != nil {
		s.note("cannot edit yet: %v", err)
	}
}

// storeAll makes the hub's objects match the edit log. The Secret goes first, since
// an edit of an App tells a restored hub to send that App with the Secret that the hub has.
func (s *soak) storeAll(ctx context.Context) error {
	if err := s.storePassword(ctx); err != nil {
		return fmt.Errorf("storing the Secret: %w", err)
	}
	for _, name := range apps {
		if err := s.store(ctx, name); err != nil {
			return fmt.Errorf("storing %s: %w", name, err)
		}
	}
	return nil
}

// store makes an App on the hub match its latest edition.
func (s *soak) store(ctx context.Context, name string) error {
	latest := s.editLog.of(name).latest()
	app, err := s.app(ctx, name)
	absent := apierrors.IsNotFound(err)
	switch {
	case err != nil && !absent:
		return err
	case absent && len(latest.clusters) == 0:
		return nil
	case app.DeletionTimestamp != nil:
		return fmt.Errorf("it is still being deleted: %v", meta.FindStatusCondition(app.Status.Conditions, fleetv1.ConditionReady))
	case len(latest.clusters) == 0:
		err = s.hub().Delete(ctx, app)
	case absent:
		s.write(app, latest)
		err = s.hub().Create(ctx, app)
	case holds(app, latest):
		return nil
	default:
		before := app.DeepCopy()
		s.write(app, latest)
		err = s.hub().Patch(ctx, app, client.MergeFrom(before))
	}
	if err != nil {
		return err
	}
	s.note("edited %s: %+v", name, latest)
	s.count(func(tally *Tally) {
		if tally.Edits++; latest.bad {
			tally.Bad++
		}
	})
	return nil
}

func (s *soak) write(app *fleetv1.App, e edition) {
	metav1.SetMetaDataAnnotation(&app.ObjectMeta, versionAnnotation, strconv.Itoa(e.version))
	app.Spec = s.specOf(app.Name, e)
}

func (s *soak) specOf(name string, e edition) fleetv1.AppSpec {
	spec := fleetv1.AppSpec{
		Clusters: fleetv1.ClusterSelector{Names: e.clusters},
		// Leaving clusters is what roaming is for, so it must not wait for confirmation.
		Removal: &fleetv1.Removal{ConfirmAbove: new(int32(1000))},
	}
	for _, copied := range e.copies(name) {
		spec.Secrets = append(spec.Secrets, fleetv1.SecretCopy{Name: copied, From: passwordSecret})
	}
	given := values{Version: e.version, Cluster: "${{ cluster.name }}", Bad: e.bad}
	switch name {
	case plain:
		spec.Manifests = &fleetv1.Manifests{Inline: fmt.Sprintf(manifests, e.version)}
		return spec
	case steady:
		given.Spares = spares
	case tried:
		given.Bad, given.Crashing = false, e.bad
	case staged:
		spec.Rollout = &fleetv1.Rollout{Stages: []fleetv1.Stage{{Name: "all", MaxConcurrent: new(intstr.FromInt32(1))}}}
	case guarded:
		spec.Rollout = &fleetv1.Rollout{Stages: []fleetv1.Stage{{Name: "canary", Clusters: &fleetv1.ClusterSelector{Names: s.Members[:1]}}}}
	}
	encoded, _ := json.Marshal(given) // numbers and strings always encode
	spec.Chart = &fleetv1.Chart{Digest: s.chart, Values: &runtime.RawExtension{Raw: encoded}}
	if name == tried {
		onTrial(&spec)
	}
	return spec
}

// versionOf returns the version in an App's spec, if the soak wrote that.
func versionOf(app *fleetv1.App) (version int, ok bool) {
	version, err := strconv.Atoi(app.Annotations[versionAnnotation])
	return version, err == nil
}

func holds(app *fleetv1.App, e edition) bool {
	version, ok := versionOf(app)
	return ok && version == e.version
}

// app returns an App that has its name even if there is an error.
func (s *soak) app(ctx context.Context, name string) (*fleetv1.App, error) {
	app := &fleetv1.App{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
	return app, s.hub().Get(ctx, client.ObjectKeyFromObject(app), app)
}
