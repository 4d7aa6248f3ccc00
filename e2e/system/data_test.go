package system

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("Under Kubernetes' own controllers, an App's data", func() {
	const spec = onEdge1 + `
  manifests:
    inline: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: ledger}
      spec:
        selector: {matchLabels: {app: ledger}}
        persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
        template: {metadata: {labels: {app: ledger}}, spec: {containers: [{name: db, image: db}]}}
        volumeClaimTemplates:
          - {metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
      ---
      apiVersion: v1
      kind: PersistentVolume
      metadata: {name: ledger-archive}
      spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], storageClassName: archive, hostPath: {path: /archive}}
      ---
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: archive}
      spec: {volumeName: ledger-archive, storageClassName: archive, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`

	It("outlives a removal, and goes with deleteData", func(ctx context.Context) {
		edge := u.Cluster("edge-1")
		claims := func() ([]corev1.PersistentVolumeClaim, error) {
			var list corev1.PersistentVolumeClaimList
			err := edge.List(ctx, &list, client.InNamespace("ledger"))
			return list.Items, err
		}
		volume := func() (*corev1.PersistentVolume, error) {
			var found corev1.PersistentVolume
			return &found, edge.Get(ctx, client.ObjectKey{Name: "ledger-archive"}, &found)
		}
		intact := HaveField("DeletionTimestamp", BeNil())
		u.Apply(ctx, "ledger", spec, "--wait")
		Eventually(ctx, claims).Should(ContainElement(HaveField("OwnerReferences", Not(BeEmpty()))))

		u.Remove(ctx, "ledger")
		Consistently(ctx, claims).WithTimeout(time.Second).Should(And(HaveLen(2), HaveEach(intact)))
		Expect(volume()).To(intact)

		u.Apply(ctx, "ledger", spec+"\n  removal: {deleteData: true}", "--wait")
		u.Remove(ctx, "ledger")
		Eventually(ctx, claims).Should(BeEmpty())
		Expect(edge.Get(ctx, client.ObjectKey{Name: "ledger-archive"}, &corev1.PersistentVolume{})).To(Satisfy(apierrors.IsNotFound))
	})
})
