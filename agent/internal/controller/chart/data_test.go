package chart_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	eventsv1 "k8s.io/api/events/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

func statefulSet(whenDeleted string) string {
	return `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db} },
  persistentVolumeClaimRetentionPolicy: {whenDeleted: ` + whenDeleted + `}, volumeClaimTemplates: [` + claim("disk") + `],
  template: {metadata: {labels: {app: db} }, spec: {containers: [{name: db, image: db}]} } } }`
}

var theStatefulSet = object{"apps/v1", "StatefulSet", "db"}

// volume is reserved for the claim named data.
func volume() string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {capacity: {storage: 1Gi},
  accessModes: [ReadWriteOnce], hostPath: {path: /data}, claimRef: {namespace: %[1]s, name: data} } }`, target)
}

func theVolume() object { return object{"v1", "PersistentVolume", target} }

func withPolicy(document, policy string) string {
	return strings.Replace(document, "metadata: {", fmt.Sprintf("metadata: {annotations: {helm.sh/resource-policy: %q}, ", policy), 1)
}

// serveSnapshots installs a stand-in for the CRD of VolumeSnapshots.
func serveSnapshots() {
	GinkgoHelper()
	crd := object{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "volumesnapshots.snapshot.storage.k8s.io"}
	if !crd.exists() {
		put(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: ` + crd.name + `, annotations: {api-approved.kubernetes.io: "unapproved, a stand-in"} },
  spec: {group: snapshot.storage.k8s.io, scope: Namespaced, names: {kind: VolumeSnapshot, plural: volumesnapshots},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object} } }]} }`)
	}
	Eventually(func() error { _, err := theSnapshot.read(); return client.IgnoreNotFound(err) }).Should(Succeed())
}

const snapshot = `{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {name: nightly} }`

var theSnapshot = object{"snapshot.storage.k8s.io/v1", "VolumeSnapshot", "nightly"}

// ownedBy gives the object a controller, and returns the object.
func (o object) ownedBy(owner object) object {
	GinkgoHelper()
	o.edit("operator", fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]}",
		owner.apiVersion, owner.kind, owner.name, owner.at("metadata.uid")))
	return o
}

// expectDeleted waits until the object is being deleted, and does the part of the controller that holds its finalizer.
func (o object) expectDeleted() {
	GinkgoHelper()
	Eventually(o.exists).Should(BeFalse())
	if o.at("metadata.finalizers") != nil {
		o.edit("controller", "metadata: {finalizers: null}")
	}
}

var _ = Describe("Data", func() {
	withAgent()
	page, thePage := `{apiVersion: v1, kind: ConfigMap, metadata: {name: page} }`, configMapNamed("page")
	other := configMap("other", "a: b")
	withDatabase := func() *app {
		return create("web", manifests(widgetCRD("v1"), widget("db", "v1", ""), page)).expectInstalled()
	}

	It("stays as a volume with its claim, and both go with deleteData", func() {
		create("web", manifests(volume(), claim("data"))).expectInstalled().change(removal(false)).expectGone()
		Expect(theVolume().exists()).To(BeTrue())
		Expect(claimNamed("data").exists()).To(BeTrue())

		web := create("web", manifests(volume(), claim("data"))).expectInstalled().change(removal(true))
		claimNamed("data").expectDeleted()
		theVolume().expectDeleted()
		web.expectGone()
	})

	Context("beside a Secret", func() {
		const password = `{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: generated} }`
		thePassword := object{"v1", "Secret", "password"}

		DescribeTable("keeps the Secret, without which it may be unreadable, until deleteData", func(data string, claimName string) {
			web := create("web", manifests(data, password, page)).expectInstalled()
			if !claimNamed(claimName).exists() {
				put(strings.Replace(claim(claimName), "metadata: {", "metadata: {labels: {app: db}, ", 1))
			}
			web.change(removal(false)).expectGone()
			Expect(thePage.exists()).To(BeFalse())
			Expect(thePassword.exists()).To(BeTrue())

			create("web", manifests(data, password)).expectInstalled().change(removal(true))
			thePassword.expectDeleted()
			claimNamed(claimName).expectDeleted()
		},
			Entry("as a claim", claim("data"), "data"),
			Entry("as a StatefulSet's claim", statefulSet("Retain"), "disk-db-0"),
		)

		It("does not keep it as a CRD alone", func() {
			create("web", manifests(widgetCRD("v1"), password)).expectInstalled().change(removal(false)).expectGone()
			Expect(thePassword.exists()).To(BeFalse())
		})
	})

	It("stays as a snapshot that an upgrade drops, and goes with deleteData", func() {
		serveSnapshots()
		web := create("web", manifests(snapshot, page)).expectInstalled().change(manifests(page)).expectInstalled()
		Expect(theSnapshot.exists()).To(BeTrue())

		web.change(removal(true)).expectGone()
		Expect(theSnapshot.exists()).To(BeFalse())
	})

	DescribeTable("keeps a custom resource, on upgrade and on uninstall, that owns", func(makeData func(db object)) {
		web := withDatabase()
		makeData(widgetNamed("db"))

		web.change(manifests(widgetCRD("v1"), other)).expectInstalled()
		Expect(thePage.exists()).To(BeFalse())
		Expect(widgetNamed("db").exists()).To(BeTrue())

		web.change(removal(false)).expectGone()
		Expect(widgetNamed("db").exists()).To(BeTrue())
	},
		Entry("a claim", func(db object) {
			put(claim("data"))
			claimNamed("data").ownedBy(db)
		}),
		Entry("a snapshot", func(db object) {
			serveSnapshots()
			put(snapshot)
			theSnapshot.ownedBy(db)
		}),
		Entry("a claim through a chain of owners", func(db object) {
			put(claim("data"))
			put(widget("shard", "v1", ""))
			put(widget("replica", "v1", ""))
			claimNamed("data").ownedBy(widgetNamed("replica").ownedBy(widgetNamed("shard").ownedBy(db)))
			db.ownedBy(widgetNamed("replica"))
		}),
		Entry("a StatefulSet that deletes its claims", func(db object) {
			put(statefulSet("Delete"))
			put(claim("disk-db-0"))
			theStatefulSet.ownedBy(db)
		}),
		Entry("a StatefulSet with claims, and has a finalizer", func(db object) {
			put(statefulSet("Retain"))
			put(claim("disk-db-0"))
			theStatefulSet.ownedBy(db)
			db.edit("operator", "metadata: {finalizers: [example.com/delete-claims]}")
		}),
	)

	DescribeTable("does not keep a custom resource that owns", func(makeClaim func(db object)) {
		web := withDatabase()
		makeClaim(widgetNamed("db"))

		web.change(removal(false)).expectGone()
		Expect(widgetNamed("db").exists()).To(BeFalse())
	},
		Entry("a pod with an ephemeral volume", func(db object) {
			put(`{apiVersion: v1, kind: Pod, metadata: {name: worker}, spec: {containers: [{name: db, image: db}]} }`)
			put(claim("worker-scratch"))
			claimNamed("worker-scratch").ownedBy(object{"v1", "Pod", "worker"}.ownedBy(db))
		}),
		Entry("a StatefulSet whose claims outlive it", func(db object) {
			put(statefulSet("Retain"))
			put(claim("disk-db-0"))
			theStatefulSet.ownedBy(db)
		}),
	)

	It("keeps a cluster-scoped object that owns a namespace", func() {
		role, namespace := object{"rbac.authorization.k8s.io/v1", "ClusterRole", target}, object{"v1", "Namespace", target}
		web := create("web", manifests(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: `+target+`} }`))
		web.expectInstalled()
		namespace.ownedBy(role)

		web.change(removal(false)).expectGone()
		Expect(role.exists()).To(BeTrue())
	})

	It("outlives a StatefulSet that would delete its claims", func() {
		web := create("web", manifests(statefulSet("Delete"))).expectInstalled()
		put(claim("disk-db-0"))
		disk := claimNamed("disk-db-0").ownedBy(theStatefulSet)

		web.change(removal(false)).expectGone()

		Expect(theStatefulSet.exists()).To(BeFalse())
		Expect(disk.exists()).To(BeTrue())
		Expect(disk.at("metadata.ownerReferences")).To(BeNil())
	})

	It("goes with deleteData, as a custom resource and the claims of its StatefulSet", func() {
		web := withDatabase()
		put(statefulSet("Delete"))
		put(claim("disk-db-0"))
		theStatefulSet.ownedBy(widgetNamed("db"))

		web.change(removal(true))

		claimNamed("disk-db-0").expectDeleted()
		web.expectGone()
		Expect(theCRD().exists()).To(BeFalse())
	})

	It("goes with deleteData while the controller that it needs is still there", func() {
		web := create("web", manifests(widgetCRD("v1"), widget("db", "v1", ""), deployment(""))).expectInstalled()
		widgetNamed("db").edit("operator", "metadata: {finalizers: [example.com/clean-up]}")
		put(claim("data"))
		claimNamed("data").ownedBy(widgetNamed("db"))

		web.change(removal(true))

		Eventually(widgetNamed("db").exists).Should(BeFalse())
		Expect(theDeployment.exists()).To(BeTrue())
		widgetNamed("db").expectDeleted()
		claimNamed("data").expectDeleted()
		web.expectGone()
	})

	It("stays as a custom resource if deleteData is withdrawn while a hook runs", func() {
		web := create("web", chartOf(files{
			"crds/widget.yaml": widgetCRD("v1"), "templates/db.yaml": widget("db", "v1", ""),
			"templates/hook.yaml": hookJob("pre-delete", ""),
		})).expectInstalled()
		put(claim("data"))
		claimNamed("data").ownedBy(widgetNamed("db"))
		web.change(removal(true))
		Eventually(theHook.exists).Should(BeTrue())

		web.change(removal(false))
		completeHook(nil)

		web.expectGone()
		Expect(widgetNamed("db").exists()).To(BeTrue())
	})

	It("outlives a hook's delete policy, and goes with deleteData", func() {
		const hook = "metadata: {annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}, "
		web := create("web", chartOf(greeter.with("templates/hook.yaml", strings.Replace(claim("data"), "metadata: {", hook, 1))))
		web.expectInstalled()
		Expect(claimNamed("data").exists()).To(BeTrue())

		web.change(removal(true))
		claimNamed("data").expectDeleted()
		web.expectGone()
	})

	It("is named in an event when it is kept", func() {
		events := func() (string, error) {
			var list eventsv1.EventList
			err := cluster.List(ctx, &list, client.InNamespace(agent.namespace))
			return fmt.Sprint(list.Items), err
		}
		web := create("web", manifests(claim("data"), statefulSet("Retain"))).expectInstalled()
		put(claim("disk-db-0"))

		web.change(manifests(statefulSet("Retain"))).expectInstalled()
		Eventually(events).Should(ContainSubstring("Kept: PersistentVolumeClaim %s/data (it holds data)", target))

		web.change(removal(false)).expectGone()
		Eventually(events).Should(ContainSubstring("PersistentVolumeClaim %s/disk-db-0 (it holds data)", target))
	})

	It("stays even with deleteData if a kept object needs it", func() {
		namespace := object{"v1", "Namespace", target + "-own"}
		const volumes = "volumes: [{name: data, persistentVolumeClaim: {claimName: data} }], "
		user := strings.Replace(deployment(""), "containers:", volumes+"containers:", 1)
		create("web", chartOf(files{
			"crds/widget.yaml":         widgetCRD("v1"),
			"templates/widget.yaml":    withPolicy(widget("db, namespace: "+namespace.name, "v1", ""), "keep"),
			"templates/namespace.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: " + namespace.name + "} }",
			"templates/user.yaml":      withPolicy(user, "keep"),
			"templates/claim.yaml":     claim("data"),
			"templates/volume.yaml":    volume(),
		})).expectInstalled().change(removal(true)).expectGone()

		Expect([]bool{theCRD().exists(), namespace.exists(), claimNamed("data").exists(), theVolume().exists()}).To(HaveEach(BeTrue()))
	})

	It("stays even with deleteData as a namespace that another release is in", func() {
		namespace := object{"v1", "Namespace", target + "-own"}
		web := create("web", manifests("{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace.name+"} }")).expectInstalled()
		create("guest", manifests(page), func(spec *agentv1.ChartSpec) { spec.TargetNamespace = namespace.name }).expectInstalled()

		web.change(removal(true)).expectGone()
		Expect(namespace.exists()).To(BeTrue())
	})

	DescribeTable("keeps what Helm would keep", func(stored, live string, upgrade bool) {
		web := create("web", manifests(withPolicy(page, stored), other), func(spec *agentv1.ChartSpec) {
			spec.Drift = &agentv1.Drift{Mode: agentv1.DriftOff}
		}).expectInstalled()
		thePage.edit("someone", "metadata: {annotations: {helm.sh/resource-policy: "+live+"} }")

		if upgrade {
			web.change(manifests(other)).expectInstalled()
		}
		web.change(removal(true)).expectGone()
		Expect(thePage.exists()).To(BeTrue())
	},
		Entry("with odd case and spaces", " Keep ", `" Keep "`, true),
		Entry("by the manifest alone", "keep", "null", false),
		Entry("by the live object alone", "", "keep", true),
		Entry("by any value in the manifest, on uninstall", "retain", "retain", false),
	)

	It("is found for a team that may not list claims, whose other objects go", func() {
		name := metav1.ObjectMeta{Name: agent.namespace}
		Expect(cluster.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"secrets", "configmaps"}, Verbs: []string{"*"}},
		}})).To(Succeed())
		Expect(cluster.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "teams", Name: name.Name}},
		})).To(Succeed())
		web := create("web", manifests(page, other), func(spec *agentv1.ChartSpec) {
			account := agentv1.ServiceAccountReference{Namespace: "teams", Name: name.Name}
			spec.Grant = &agentv1.Grant{TargetNamespaces: []string{target}, ServiceAccount: account}
		}).expectInstalled()
		put(claim("data"))
		claimNamed("data").ownedBy(thePage)

		web.change(removal(false)).expectGone()

		Expect(thePage.exists()).To(BeTrue())
		Expect(configMapNamed("other").exists()).To(BeFalse())
	})

	It("is assumed where the agent may not list claims", func() {
		web := withDatabase()
		agent.intercept(func(request *http.Request) *http.Response {
			if !strings.HasSuffix(request.URL.Path, "/persistentvolumeclaims") {
				return nil
			}
			return &http.Response{StatusCode: http.StatusForbidden, Request: request, Body: io.NopCloser(strings.NewReader("forbidden"))}
		})

		web.change(removal(false)).expectGone()
		Expect(widgetNamed("db").exists()).To(BeTrue())
	})
})
