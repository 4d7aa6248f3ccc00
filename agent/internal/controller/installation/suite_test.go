package installation_test

import (
	"cmp"
	"context"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"pennant.dev/pennant/agent/internal/agenttest"
	"pennant.dev/pennant/agent/internal/controller/installation"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

func TestInstallation(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Installation")
}

var (
	ctx     = context.Background()
	cluster *agenttest.Cluster
)

var _ = BeforeSuite(func() { cluster = agenttest.Start() })

// annotationStall makes the test's controller find a workload unhealthy, and fail to remove it.
const annotationStall = "test/stall"

// site is an agent's namespace, and a target namespace that does not exist yet.
type site struct {
	namespace, target string
	installations     *installation.Manager
	clock             *clocktesting.FakeClock
	writes            *agenttest.Writes
	reconciles        atomic.Int32
}

// startSite runs a manager, with a controller for each of the kinds.
func startSite(kinds ...agentv1.Installation) *site {
	GinkgoHelper()
	s := &site{
		namespace: cluster.NewNamespace(ctx), clock: clocktesting.NewFakeClock(time.Date(2030, time.March, 2, 12, 0, 0, 0, time.UTC)),
	}
	s.target = s.namespace + "-target"
	var recorded *agenttest.Cluster
	recorded, s.writes = cluster.Recording()
	recorded.RunManager(s.namespace, s.clock, func(mgr manager.Manager, installations *installation.Manager) error {
		s.installations = installations
		for _, kind := range kinds {
			reconciler := reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
				object := kind.DeepCopyObject().(agentv1.Installation)
				if err := cluster.Get(ctx, request.NamespacedName, object); err != nil {
					return reconcile.Result{}, client.IgnoreNotFound(err)
				}
				defer s.reconciles.Add(1)
				return reconcile.Result{}, s.reconcile(ctx, object)
			})
			Expect(installations.Controller(mgr, kind).Complete(reconciler)).To(Succeed())
		}
		return nil
	})
	return s
}

// reconcile is the least that a controller does. Its workload is the output "applied".
func (s *site) reconcile(ctx context.Context, object agentv1.Installation) (err error) {
	r, spec, status := s.installations.Begin(object), object.Assigned(), object.Observed()
	stalled := object.GetAnnotations()[annotationStall] != ""
	var blocker *installation.Blocker
	if spec.Remove != nil {
		blocker, err = s.installations.PrepareRemoval(ctx, object)
	} else {
		blocker, err = s.installations.Prepare(ctx, object, status.Outputs["applied"] == spec.Digest)
	}
	switch {
	case err != nil:
		return err
	case blocker != nil:
		r.Block(blocker)
	case spec.Remove != nil && !stalled:
		return r.FinishRemoval(ctx)
	default:
		status.Outputs = map[string]string{"applied": spec.Digest}
		setReady(r)
		if stalled {
			r.Set(agentv1.ConditionHealthy, metav1.ConditionFalse, agentv1.ReasonUnhealthy, "Stalled")
		}
	}
	return r.Save(ctx)
}

func setReady(r *installation.Reconciliation) {
	r.Set(agentv1.ConditionInstalled, metav1.ConditionTrue, agentv1.ReasonInstalled, "")
	r.Set(agentv1.ConditionHealthy, metav1.ConditionTrue, agentv1.ReasonHealthy, "")
	r.Set(agentv1.ConditionProgressing, metav1.ConditionFalse, agentv1.ReasonSettled, "")
}

type change func(agentv1.Installation)

func (s *site) chart(name string, changes ...change) agentv1.Installation {
	return s.create(&agentv1.Chart{Spec: agentv1.ChartSpec{Release: agentv1.Release{ReleaseName: name, Manifests: "m"}}}, name, changes)
}

func (s *site) nats(name string, changes ...change) agentv1.Installation {
	return s.create(&agentv1.NATS{Spec: agentv1.NATSSpec{NATSCluster: agentv1.NATSCluster{Name: name}}}, name, changes)
}

func (s *site) create(object agentv1.Installation, name string, changes []change) agentv1.Installation {
	GinkgoHelper()
	app := agentv1.AppReference{Namespace: "default", Name: name}
	*object.Assigned() = agentv1.Assignment{App: app, Stamp: agentv1.Stamp{Digest: "v1"}, TargetNamespace: s.target}
	object.SetNamespace(s.namespace)
	object.SetName(app.ObjectName())
	for _, change := range changes {
		change(object)
	}
	Expect(cluster.Create(ctx, object)).To(Succeed())
	return object
}

func edit(object agentv1.Installation, changes ...change) {
	GinkgoHelper()
	before := live(object)
	after := before.DeepCopyObject().(agentv1.Installation)
	for _, change := range changes {
		change(after)
	}
	Expect(cluster.Patch(ctx, after, client.MergeFrom(before))).To(Succeed())
}

func live(object agentv1.Installation) agentv1.Installation {
	GinkgoHelper()
	fresh := reflect.New(reflect.TypeOf(object).Elem()).Interface().(agentv1.Installation)
	Expect(cluster.Get(ctx, client.ObjectKeyFromObject(object), fresh)).To(Succeed())
	return fresh
}

func exists(object client.Object) (bool, error) {
	err := cluster.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object))
	return err == nil, client.IgnoreNotFound(err)
}

func ready(object agentv1.Installation) bool { return agentv1.Ready(live(object)) }

func installed(object agentv1.Installation) *metav1.Condition {
	return cmp.Or(meta.FindStatusCondition(live(object).Observed().Conditions, agentv1.ConditionInstalled), &metav1.Condition{})
}

func blocked(status metav1.ConditionStatus, reason, message string) OmegaMatcher {
	return And(HaveField("Status", status), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}

func stall(object agentv1.Installation) {
	object.SetAnnotations(map[string]string{annotationStall: "yes"})
}
func unstall(object agentv1.Installation) { object.SetAnnotations(nil) }
func remove(object agentv1.Installation)  { object.Assigned().Remove = &agentv1.Removal{} }
func upgrade(object agentv1.Installation) { object.Assigned().Digest += "+" }

func dependingOn(names ...string) change {
	return func(object agentv1.Installation) {
		object.Assigned().DependsOn = nil
		for _, name := range names {
			object.Assigned().DependsOn = append(object.Assigned().DependsOn, agentv1.Dependency{Name: name})
		}
	}
}
