package lease

import (
	"context"
	"encoding/json"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// PublishLink makes each renewal write the state of the link to the hub in an annotation of the Lease. Call it before Run.
func (l *Lease) PublishLink(link func() agentv1.Link) {
	l.lock.Client = annotatingClient{LeaseInterface: l.lock.Client.Leases(l.lock.LeaseMeta.Namespace), link: link}
}

// annotatingClient adds the annotation to each write of a Lease, because the elector's lock cannot set annotations.
type annotatingClient struct {
	coordinationv1client.LeaseInterface
	link func() agentv1.Link
}

func (a annotatingClient) Leases(string) coordinationv1client.LeaseInterface { return a }

func (a annotatingClient) Create(
	ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions,
) (*coordinationv1.Lease, error) {
	return a.LeaseInterface.Create(ctx, a.annotated(lease), options)
}

func (a annotatingClient) Update(
	ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions,
) (*coordinationv1.Lease, error) {
	return a.LeaseInterface.Update(ctx, a.annotated(lease), options)
}

func (a annotatingClient) annotated(lease *coordinationv1.Lease) *coordinationv1.Lease {
	encoded, _ := json.Marshal(a.link()) // it is plain data
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, agentv1.AnnotationLink, string(encoded))
	return lease
}
