package chaos

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/cluster"
	"pennant.dev/pennant/e2e/fleet"
)

// keptRecords is how many revisions of a release an agent keeps.
const keptRecords = 5

// converge waits until every cluster runs just what the edit log says, and the hub knows it.
func (s *soak) converge(ctx context.Context) error {
	defer s.note("done waiting for convergence")
	return await(ctx, "the fleet to converge", func(ctx context.Context) error {
		if err := s.storeAll(ctx); err != nil {
			return err
		}
		for _, step := range []func(context.Context, string) error{s.settledOnHub, s.settledOnMembers, s.copiedToMembers} {
			for _, app := range apps {
				if err := step(ctx, app); err != nil {
					return fmt.Errorf("%s: %w", app, err)
				}
			}
		}
		return nil
	})
}

// rolloutEnded says whether an edition is on the hub, and has been completed or, if it is bad, rolled back.
func (s *soak) rolloutEnded(ctx context.Context, name string, e edition) error {
	app, err := s.app(ctx, name)
	if err != nil {
		return err
	}
	end := fleetv1.PhaseComplete
	if e.bad {
		end = fleetv1.PhaseRolledBack
	}
	if rollout := app.Status.Rollout; !holds(app, e) || rollout == nil || rollout.Generation != app.Generation || rollout.Phase != end {
		return fmt.Errorf("the rollout of version %d is not %s: %+v; %v", e.version, end, rollout, app.Status.Conditions)
	}
	return nil
}

func (s *soak) settledOnHub(ctx context.Context, name string) error {
	latest := s.editLog.of(name).latest()
	app, err := s.app(ctx, name)
	selected := int32(len(latest.clusters))
	switch {
	case selected == 0 && apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case selected == 0:
		return fmt.Errorf("it has not gone: %v", app.Status.Conditions)
	case name == tried && latest.bad:
		return s.revertedEverywhere(ctx, app, latest)
	case app.Status.Summary == nil || *app.Status.Summary != fleetv1.Summary{Selected: selected, Ready: selected}:
		return fmt.Errorf("its summary is %+v: %v", app.Status.Summary, app.Status.Conditions)
	}
	return s.rolloutEnded(ctx, name, latest)
}

func (s *soak) settledOnMembers(ctx context.Context, app string) error {
	wanted := s.editLog.of(app).wanted()
	for _, member := range s.Members {
		status, err := s.Fleet.ClusterStatus(ctx, member)
		if err != nil {
			return err
		}
		listed := slices.ContainsFunc(status.Apps, func(entry fleetv1.ClusterApp) bool { return entry.Name == app })
		if !status.Reachable() || listed != wanted.selects(member) {
			return fmt.Errorf("the hub says of %s: %+v", member, status)
		}
		objects, records, err := installed(ctx, s.Fleet.Cluster(member), app)
		if err != nil {
			return err
		}
		if want := objectsOf(app, wanted, member); !slices.Equal(objects, want) {
			return fmt.Errorf("%s has %q, and should have %q", member, objects, want)
		}
		if listed && (len(records) == 0 || len(records) > keptRecords || records[len(records)-1] != "deployed") ||
			!listed && len(records) > 0 {
			return fmt.Errorf("on %s, the release's history is %q", member, records)
		}
	}
	return nil
}

// objectsOf describes what an edition installs on a cluster, as installed does.
func objectsOf(app string, e edition, member string) []string {
	if !e.selects(member) {
		return nil
	}
	objects := []string{fmt.Sprintf("page map[cluster:%s version:%d]", member, e.version), fmt.Sprintf("part-%d map[]", e.version)}
	for i := 0; app == steady && i < spares; i++ {
		objects = append(objects, spareName(i)+" map[intact:true]")
	}
	return objects
}

// installed describes an App's objects in order of name, and gives the status of each Helm revision, oldest first.
func installed(ctx context.Context, on *cluster.Cluster, app string) (objects, records []string, err error) {
	var configMaps corev1.ConfigMapList
	if err := on.List(ctx, &configMaps, client.InNamespace(app), client.HasLabels{"chaos"}); err != nil {
		return nil, nil, err
	}
	for _, object := range configMaps.Items {
		objects = append(objects, fmt.Sprint(object.Name, " ", object.Data))
	}

	secrets := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	if err := on.List(ctx, &secrets, client.InNamespace(app), client.MatchingLabels{"owner": "helm"}); err != nil {
		return nil, nil, err
	}
	revision := func(secret metav1.PartialObjectMetadata) int {
		number, _ := strconv.Atoi(secret.Labels["version"]) // Helm wrote a number
		return number
	}
	slices.SortFunc(secrets.Items, func(a, b metav1.PartialObjectMetadata) int { return revision(a) - revision(b) })
	for _, secret := range secrets.Items {
		records = append(records, secret.Labels["status"])
	}
	return objects, records, nil
}

// atRest says whether the hub and the agents let two heartbeats pass without a write.
func (s *soak) atRest(ctx context.Context) error {
	before, err := s.writes()
	if err != nil {
		return err
	}
	pause(ctx, 2*s.Heartbeat)
	after, err := s.writes()
	if err != nil {
		return err
	}
	for name, writes := range after {
		if since := writes[len(before[name]):]; len(since) > 0 {
			return fmt.Errorf("%s was written to: %+v", name, since)
		}
	}
	return ctx.Err()
}

// writes returns those of the hub and the agents, by cluster.
func (s *soak) writes() (map[string][]cluster.Write, error) {
	all := map[string][]cluster.Write{}
	for _, name := range append([]string{fleet.Hub}, s.Members...) {
		local := s.Fleet.Local(name)
		writes, err := local.Writes()
		if err != nil {
			return nil, err
		}
		all[local.Name] = slices.DeleteFunc(writes, func(write cluster.Write) bool {
			return !strings.HasPrefix(write.User, "system:serviceaccount:"+fleet.Namespace+":")
		})
	}
	return all, nil
}

// noPanics reads the logs, since a controller survives a panic, and a hub may rightly exit when its API server goes.
func (s *soak) noPanics(ctx context.Context) error {
	for _, program := range slices.Concat(replicas, s.Members) {
		logs, err := s.Fleet.Logs(ctx, program)
		if err != nil {
			return err
		}
		for line := range strings.Lines(logs) {
			if strings.Contains(line, "panic") || strings.HasPrefix(line, "fatal error") {
				return fmt.Errorf("%s logged: %s", program, line)
			}
		}
	}
	return nil
}
