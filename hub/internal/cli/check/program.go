package check

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/version"
	versioninfo "k8s.io/apimachinery/pkg/version"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/messaging"
)

var oldestKubernetes = version.MajorMinor(1, 30)

// Run checks whichever of the hub and the agent a cluster has. What one that was
// uninstalled has left behind is checked only if the other is not there.
func Run(ctx context.Context, cluster *kube.Cluster) (Report, error) {
	hub := &program{
		Cluster: cluster, role: "hub", chart: charts.Hub, api: fleetv1.GroupVersion, crds: fleetv1.CRDs, setup: "pennant install",
	}
	agent := &program{
		Cluster: cluster, role: "agent", chart: charts.Agent, api: agentv1.GroupVersion, crds: agentv1.CRDs,
		setup: "pennant join NAME --context HUB --cluster-context CONTEXT",
	}
	hub.find(ctx)
	agent.find(ctx)
	neither := hub.deployment == nil && agent.deployment == nil

	var report Report
	if hub.deployment != nil || neither && hub.serves(ctx) {
		report = append(report, hub.section(checkHub(ctx, hub)))
	}
	if agent.deployment != nil || neither && agent.serves(ctx) {
		report = append(report, agent.section(checkAgent(ctx, agent)))
	}
	if report == nil {
		return nil, fmt.Errorf("%s has neither a hub nor an agent; check --context, or run 'pennant install' or 'pennant join'",
			cluster.Name)
	}
	return report, nil
}

// program is the hub or the agent, as its cluster shows it.
type program struct {
	*kube.Cluster
	role, chart string
	api         schema.GroupVersion
	crds        fs.FS
	// setup is the command that installs it, or puts its chart's objects back.
	setup string

	namespace string
	// deployment is nil if there is none, or the user may not see it.
	deployment *appsv1.Deployment
	lease      coordinationv1.Lease
	leaseErr   error
}

func (p *program) find(ctx context.Context) {
	p.namespace = kube.SystemNamespace
	if p.deployment = p.Program(ctx, p.chart); p.deployment != nil {
		p.namespace = p.deployment.Namespace
	}
	p.leaseErr = client.IgnoreNotFound(p.Get(ctx, p.key(p.chart), &p.lease))
}

func (p *program) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.namespace, Name: name}
}

func (p *program) section(results []Result) Section {
	return Section{Program: p.role, Namespace: p.namespace, Results: results}
}

func (p *program) logs() string {
	return fmt.Sprintf("kubectl -n %s logs deployment/%s", p.namespace, p.chart)
}

func (p *program) flag(name string) []string { return kube.Flag(p.deployment, name) }

func (p *program) version() string { return kube.Version(p.deployment) }

// resources returns what the cluster serves of an API, which takes no right to ask.
func (p *program) resources(ctx context.Context, api schema.GroupVersion) ([]string, error) {
	var list metav1.APIResourceList
	if err := p.getJSON(ctx, "/apis/"+api.String(), &list); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	names := make([]string, len(list.APIResources))
	for i, resource := range list.APIResources {
		names[i] = resource.Name
	}
	return names, nil
}

func (p *program) serves(ctx context.Context) bool {
	served, _ := p.resources(ctx, p.api)
	return len(served) > 0
}

func (p *program) getJSON(ctx context.Context, path string, into any) error {
	body, err := p.REST.Get().AbsPath(path).DoRaw(ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// can asks the API server whether the program's service account has a right.
func (p *program) can(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               fmt.Sprintf("system:serviceaccount:%s:%s", p.namespace, p.deployment.Spec.Template.Spec.ServiceAccountName),
		Groups:             []string{"system:serviceaccounts", "system:serviceaccounts:" + p.namespace, "system:authenticated"},
		ResourceAttributes: &right,
	}}
	err := p.Create(ctx, review)
	return review.Status.Allowed, err
}

// basics are the checks that both programs have.
func (p *program) basics(ctx context.Context) []Result {
	return []Result{p.kubernetes(ctx), p.pods(ctx), p.leader(), p.definitions(ctx)}
}

func (p *program) kubernetes(ctx context.Context) Result {
	const is checkName = "Kubernetes"
	var info versioninfo.Info
	if err := p.getJSON(ctx, "/version", &info); err != nil {
		return is.readError(err)
	}
	if found, err := version.ParseGeneric(info.GitVersion); err == nil && found.LessThan(oldestKubernetes) {
		return is.fail("%s is too old", info.GitVersion).fix(fmt.Sprintf("Upgrade the cluster to %s or later.", oldestKubernetes))
	}
	return is.ok("%s", info.GitVersion)
}

func (p *program) pods(ctx context.Context) Result {
	const is checkName = "Pods"
	problem, err := p.Starting(ctx, p.namespace, p.chart)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return is.readError(err)
	case p.deployment == nil:
		return is.fail("there is no Deployment %s", p.chart).fix("Install it again. It picks up where it left off.", p.setup)
	case problem != "":
		return is.fail("%s", problem).
			fix("If it lasts, fix the cause above.", fmt.Sprintf("kubectl -n %s describe pods", p.namespace), p.logs())
	}
	replicas := ptr.Deref(p.deployment.Spec.Replicas, 1)
	switch {
	case replicas == 0 && kube.LeaseHeld(p.lease):
		return is.ok("none: version %s runs outside the cluster", p.version())
	case replicas == 0:
		return is.fail("the Deployment is scaled to 0").fix("Give it a replica.", p.setup+" --set replicas=1")
	case newer(p.version(), messaging.Version):
		return is.warn("%d ready, of version %s, and this command is only %s", replicas, p.version(), messaging.Version).
			fix("Upgrade the pennant command.")
	}
	return is.ok("%d ready, of version %s", replicas, p.version())
}

func (p *program) leader() Result {
	const is checkName = "Leader"
	const advice = "Workloads keep running, but changes wait. If its pod is ready, its log says why it does not lead. " +
		"Check this machine's clock too."
	switch holder, _, _ := strings.Cut(ptr.Deref(p.lease.Spec.HolderIdentity, ""), "_"); {
	case p.leaseErr != nil:
		return is.readError(p.leaseErr)
	case kube.LeaseHeld(p.lease):
		return is.ok("%s holds the Lease", holder)
	case p.lease.Spec.RenewTime == nil:
		return is.fail("no %s has ever taken the Lease", p.role).fix(advice, p.logs())
	}
	return is.fail("no %s has been at work for %s", p.role, since(p.lease.Spec.RenewTime.Time)).fix(advice, p.logs())
}

func (p *program) definitions(ctx context.Context) Result {
	const is checkName = "CRDs"
	served, err := p.resources(ctx, p.api)
	if err != nil {
		return is.readError(err)
	}
	files, _ := fs.Glob(p.crds, "crds/*.yaml") // the pattern is sound
	var missing []string
	for _, file := range files {
		if _, resource, _ := strings.Cut(strings.TrimSuffix(file, ".yaml"), "_"); !slices.Contains(served, resource) {
			missing = append(missing, resource)
		}
	}
	switch {
	case len(missing) == 0:
		return is.ok("all %d of %s are served", len(files), p.api.Group)
	case len(served) > 0 && newer(messaging.Version, cmp.Or(p.version(), messaging.Version)):
		return is.warn("version %s has no %s", p.version(), strings.Join(missing, ", ")).fix("Upgrade it, if you need those.", p.setup)
	}
	return is.fail("%s lacks %s", p.api.Group, strings.Join(missing, ", ")).fix(
		"It installs its own CRDs when it starts. Restart it; if they are still missing, its log says why.",
		fmt.Sprintf("kubectl -n %s rollout restart deployment/%s", p.namespace, p.chart), p.logs())
}

// newer says whether a is a later version than b. It is false if either does not parse.
func newer(a, b string) bool {
	first, errFirst := version.ParseSemantic(a)
	second, errSecond := version.ParseSemantic(b)
	return errFirst == nil && errSecond == nil && first.GreaterThan(second)
}

// since allows for this machine's clock being behind.
func since(then time.Time) string { return duration.HumanDuration(max(time.Since(then), 0)) }
