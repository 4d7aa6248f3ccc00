package system

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/e2e/fleet"
)

// The specs play the parts of OLM and of the cloud resource operator, against their real CRDs.
var _ = Describe("The cloud resources example, with the agent killed at each step,", Ordered, func() {
	const (
		site, app, home = "edge-1", "cloud-resources", "cloud-resources-operator"
		olm, provider   = "operators.coreos.com/v1alpha1", "integreatly.org/v1alpha1"
	)
	named := func(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"namespace": namespace, "name": name},
		}}
	}
	var (
		namespace    = named("v1", "Namespace", "", home)
		subscription = named(olm, "Subscription", home, app)
		plan         = named(olm, "InstallPlan", home, "install-1")
		csv          = named(olm, "ClusterServiceVersion", home, "cloud-resources.v1.1.4")
		bucket       = named(provider, "BlobStorage", app, "backups-edge-1")
		postgres     = named(provider, "Postgres", app, "orders")
		redis        = named(provider, "Redis", app, "sessions")
		stranger     = named(provider, "Redis", app, "not-ours")
	)

	read := func(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		live := object.DeepCopy()
		return live, u.Cluster(site).Get(ctx, client.ObjectKeyFromObject(object), live)
	}
	life := func(ctx context.Context, objects ...*unstructured.Unstructured) (states []string) {
		GinkgoHelper()
		for _, object := range objects {
			live, err := read(ctx, object)
			Expect(client.IgnoreNotFound(err)).To(Succeed())
			switch {
			case apierrors.IsNotFound(err):
				states = append(states, "absent")
			case live.GetDeletionTimestamp() != nil:
				states = append(states, "going")
			default:
				states = append(states, "there")
			}
		}
		return states
	}
	create := func(ctx context.Context, object *unstructured.Unstructured, fields string) {
		GinkgoHelper()
		made := object.DeepCopy()
		Expect(yaml.Unmarshal([]byte(fields), &made.Object)).To(Succeed())
		Expect(u.Cluster(site).Create(ctx, made)).To(Succeed())
	}
	merge := func(text string) client.Patch {
		GinkgoHelper()
		patch, err := yaml.YAMLToJSON([]byte(text))
		Expect(err).NotTo(HaveOccurred())
		return client.RawPatch(types.MergePatchType, patch)
	}
	report := func(ctx context.Context, object *unstructured.Unstructured, status string) {
		GinkgoHelper()
		Expect(u.Cluster(site).Status().Patch(ctx, object.DeepCopy(), merge("status: "+status))).To(Succeed())
	}
	setFinalizers := func(ctx context.Context, object *unstructured.Unstructured, list string) {
		GinkgoHelper()
		Expect(u.Cluster(site).Patch(ctx, object.DeepCopy(), merge("metadata: {finalizers: "+list+"}"))).To(Succeed())
	}
	provide := func(ctx context.Context, object *unstructured.Unstructured, secret string) {
		GinkgoHelper()
		setFinalizers(ctx, object, "[integreatly.org/cloud-resources]")
		report(ctx, object, `{phase: complete, version: "15.4"}`)
		create(ctx, named("v1", "Secret", app, secret), "stringData: {password: hunter2}")
	}
	installCRDs := func(group string) {
		GinkgoHelper()
		files, err := filepath.Glob(filepath.Join(os.Getenv("PENNANT_TESTDATA"), "crds", group+"_*.yaml"))
		Expect(files, err).NotTo(BeEmpty())
		Expect(envtest.InstallCRDs(u.Cluster(site).Config, envtest.CRDInstallOptions{Paths: files, MaxTime: time.Minute})).Error().
			NotTo(HaveOccurred())
	}
	hubSays := func(ctx context.Context, reason, words string) {
		GinkgoHelper()
		Eventually(ctx, u.Entries).WithArguments(site).
			Should(HaveKeyWithValue(app, And(HaveField("Reason", reason), HaveField("Message", ContainSubstring(words)))))
	}
	whileKilled := func(ctx context.Context, happen func()) {
		GinkgoHelper()
		Expect(u.Kill(ctx, site)).To(Succeed())
		defer func() { Expect(u.Start(ctx, site)).To(Succeed()) }()
		happen()
	}

	BeforeAll(func(ctx context.Context) {
		if os.Getenv("PENNANT_TESTDATA") == "" {
			Skip("PENNANT_TESTDATA is not set, so the CRDs of OLM and of the cloud resource operator are not at hand")
		}
		u.Run(ctx, "apply", "-f", filepath.Join(root, "docs", "examples", "cloud-resources.yaml"))
	})

	It("says that OLM is missing, and subscribes once it is there", func(ctx context.Context) {
		hubSays(ctx, agentv1.ReasonOLMMissing, "install OLM")
		whileKilled(ctx, func() { installCRDs("operators.coreos.com") })

		hubSays(ctx, agentv1.ReasonAwaitingOperator, "Waiting for OLM to plan")
		Expect(life(ctx, named("operators.coreos.com/v1", "OperatorGroup", home, app), subscription)).To(HaveEach("there"))
	})

	It("approves the install plan, and waits for the operator and then its CRDs", func(ctx context.Context) {
		whileKilled(ctx, func() {
			create(ctx, plan, fmt.Sprintf("spec: {approval: Manual, approved: false, clusterServiceVersionNames: [%s]}", csv.GetName()))
			report(ctx, subscription, fmt.Sprintf(`{lastUpdated: "2026-01-01T00:00:00Z", state: UpgradePending,
  currentCSV: %s, installPlanRef: {name: install-1}}`, csv.GetName()))
		})
		Eventually(ctx, read).WithArguments(plan).Should(HaveField("Object", HaveKeyWithValue("spec", HaveKeyWithValue("approved", true))))

		create(ctx, csv, `spec: {displayName: Cloud resources, version: 1.1.4, install: {strategy: deployment},
  installModes: [{type: SingleNamespace, supported: true}]}`)
		report(ctx, subscription, "{state: AtLatestKnown, installedCSV: "+csv.GetName()+"}")
		report(ctx, csv, "{phase: Succeeded}")
		hubSays(ctx, agentv1.ReasonAwaitingOperator, "CRD of kind BlobStorage.integreatly.org")
		whileKilled(ctx, func() { installCRDs("integreatly.org") })
	})

	It("creates each resource once the one before is complete", func(ctx context.Context) {
		hubSays(ctx, agentv1.ReasonAwaitingComponents, "resource 1 of 3: BlobStorage")
		Expect(life(ctx, bucket, postgres, redis)).To(HaveExactElements("there", "absent", "absent"))
		whileKilled(ctx, func() { provide(ctx, bucket, "backups") })

		hubSays(ctx, agentv1.ReasonAwaitingComponents, "resource 2 of 3: Postgres")
		Expect(life(ctx, bucket, postgres, redis)).To(HaveExactElements("there", "there", "absent"))
		whileKilled(ctx, func() { provide(ctx, postgres, "orders") })

		hubSays(ctx, agentv1.ReasonAwaitingComponents, "resource 3 of 3: Redis")
		whileKilled(ctx, func() { provide(ctx, redis, "sessions") })
		Eventually(ctx, u.Entries).WithArguments(site).Should(HaveKeyWithValue(app, And(HaveField("State", fleetv1.StateReady),
			HaveField("Versions.App", "1.1.4"), HaveField("Outputs", Equal(map[string]string{"postgresVersion": "15.4"})))))
	})

	It("names in a diff what would go, stay and block", func(ctx context.Context) {
		example, err := os.ReadFile(filepath.Join(root, "docs", "examples", "cloud-resources.yaml"))
		Expect(err).NotTo(HaveOccurred())
		_, spec, _ := strings.Cut(string(example), "\nspec:")

		Expect(diff(ctx, 1, proposal(app, strings.Replace(spec, "region: eu", "region: none", 1)))).To(And(
			ContainSubstring("# BlobStorage.integreatly.org/cloud-resources/backups-edge-1 would be kept: it has keep: true."),
			ContainSubstring("# Namespace/cloud-resources-operator would be kept"),
			ContainSubstring("# Postgres.integreatly.org/cloud-resources/orders would block the removal"),
			ContainSubstring("# Redis.integreatly.org/cloud-resources/sessions would be deleted.")))

		onlyBucket, _, _ := strings.Cut(spec, "      - object:\n          apiVersion: integreatly.org/v1alpha1\n          kind: Postgres")
		Expect(diff(ctx, 1, proposal(app, onlyBucket))).To(And(
			ContainSubstring("# Postgres.integreatly.org/cloud-resources/orders would leave the App, and be kept"),
			ContainSubstring("--- a/Redis.integreatly.org/cloud-resources/sessions\n+++ /dev/null")))
	})

	It("tears down in the declared order, and leaves the bucket", func(ctx context.Context) {
		create(ctx, stranger, "spec: {type: managed, tier: production, secretRef: {name: theirs}}")
		setFinalizers(ctx, csv, "[operators.coreos.com/csv-cleanup]")
		Expect(u.Pennant(ctx, "delete", app)).Error().To(MatchError(And(
			ContainSubstring("Redis sessions will be DELETED"), ContainSubstring("until keep is set on Postgres orders"))))
		u.Run(ctx, "delete", app, "--yes")

		hubSays(ctx, agentv1.ReasonRemovalBlocked, "Postgres cloud-resources/orders")
		Expect(life(ctx, postgres, redis)).To(HaveEach("there"))
		Expect(u.Cluster(fleet.Hub).Patch(ctx, named(fleetv1.GroupVersion.String(), "App", "default", app),
			client.RawPatch(types.JSONPatchType,
				[]byte(`[{"op": "add", "path": "/spec/operator/resources/1/keep", "value": false}]`)))).To(Succeed())

		hubSays(ctx, agentv1.ReasonUninstalling, "Postgres cloud-resources/orders")
		Expect(life(ctx, postgres, redis, subscription)).To(HaveExactElements("going", "there", "there"))
		whileKilled(ctx, func() { setFinalizers(ctx, postgres, "[]") })

		hubSays(ctx, agentv1.ReasonUninstalling, "Redis cloud-resources/sessions")
		Expect(life(ctx, postgres, redis, subscription)).To(HaveExactElements("absent", "going", "there"))
		whileKilled(ctx, func() { setFinalizers(ctx, redis, "[]") })

		hubSays(ctx, agentv1.ReasonRemovalBlocked, "Redis cloud-resources/not-ours")
		Expect(life(ctx, stranger, subscription, csv)).To(HaveEach("there"))
		Expect(u.Cluster(site).Delete(ctx, stranger.DeepCopy())).To(Succeed())

		hubSays(ctx, agentv1.ReasonUninstalling, "ClusterServiceVersion")
		Expect(life(ctx, subscription, csv, namespace)).To(HaveExactElements("absent", "going", "there"))
		whileKilled(ctx, func() { setFinalizers(ctx, csv, "[]") })

		Eventually(ctx, u.Entries).WithArguments(site).ShouldNot(HaveKey(app))
		Expect(life(ctx, postgres, redis)).To(HaveEach("absent"))
		Expect(life(ctx, namespace, bucket, named("v1", "Secret", app, "backups"))).To(HaveEach("there"))
	})
})
