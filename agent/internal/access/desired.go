package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
	msgclient "pennant.dev/pennant/messaging/client"
)

// Accept implements msgclient.AccessManager.
func (m *Manager) Accept(ctx context.Context, orders messaging.DesiredAccess) error {
	r := m.current.Load()
	if r == nil {
		return msgclient.ErrNotLeading
	}
	err := r.syncGrants(ctx, orders)
	if err != nil && ctx.Err() == nil {
		log.FromContext(r.ctx).Error(err, "Cannot store the hub's grants of access; still trying")
	}
	if err = errors.Join(err, r.watchTargets(ctx, orders.Targets)); err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.desired = orders
	}
	return err
}

// syncGrants makes the AccessGrants match the orders. One that cannot be written holds back no other.
func (r *reconciler) syncGrants(ctx context.Context, orders messaging.DesiredAccess) error {
	now := r.clock.Now()
	held, err := r.listGrants(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for _, order := range orders.Grants {
		switch grant := held[order.Request]; {
		case grant == nil && order.Terms != nil:
			// Only the time that is left is taken from the hub, so the two clocks need not agree.
			errs = append(errs, r.client.Create(ctx, &agentv1.AccessGrant{
				ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: string(order.Request)},
				Spec: agentv1.AccessGrantSpec{
					AccessTerms: *order.Terms, ReceivedAt: metav1.NewMicroTime(now),
					Deadline: metav1.NewMicroTime(now.Add(order.Terms.ExpiresAt.Sub(orders.Now))),
				},
			}))
		case grant != nil && order.Withdrawn && !grant.Spec.Revoked && grant.Status.EndedAt == nil:
			errs = append(errs, r.client.Patch(ctx, grant, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"revoked": true}}`))))
		}
		delete(held, order.Request)
	}
	for _, unnamed := range held {
		errs = append(errs, client.IgnoreNotFound(r.client.Delete(ctx, unnamed)))
	}
	return errors.Join(errs...)
}

func (r *reconciler) listGrants(ctx context.Context) (map[types.UID]*agentv1.AccessGrant, error) {
	var list agentv1.AccessGrantList
	if err := r.client.List(ctx, &list, client.InNamespace(r.namespace)); err != nil {
		return nil, fmt.Errorf("listing AccessGrants: %w", err)
	}
	held := map[types.UID]*agentv1.AccessGrant{}
	for i := range list.Items {
		held[types.UID(list.Items[i].Name)] = &list.Items[i]
	}
	return held, nil
}

// Report implements msgclient.AccessManager.
func (m *Manager) Report(ctx context.Context) (messaging.AccessReport, error) {
	r := m.current.Load()
	if r == nil {
		return messaging.AccessReport{}, msgclient.ErrNotLeading
	}
	held, err := r.listGrants(ctx)
	if err != nil {
		return messaging.AccessReport{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	report := messaging.AccessReport{Applied: r.desired.Digest, Grants: grantReports(held, r.desired.Grants)}
	for _, target := range r.desired.Targets {
		if seen := r.targets[target]; seen != nil {
			report.Targets = append(report.Targets, seen.report)
		}
	}
	return report, nil
}

func grantReports(held map[types.UID]*agentv1.AccessGrant, orders []messaging.DesiredGrant) []messaging.GrantReport {
	var reports []messaging.GrantReport
	for request, grant := range held {
		status := grant.Status
		report := messaging.GrantReport{
			Request: request, Reason: cmp.Or(status.Reason, agentv1.ReasonGranting), Message: status.Message, AccessRecord: status.AccessRecord,
		}
		// Commands wait until the hub has said how many it has.
		end := 0
		if i := slices.IndexFunc(orders, func(order messaging.DesiredGrant) bool { return order.Request == request }); i >= 0 {
			report.From = min(orders[i].Recorded, len(status.Commands))
			end = min(report.From+messaging.CommandsPerReport, len(status.Commands))
		}
		report.Commands, report.More = status.Commands[report.From:end], end < len(status.Commands)
		reports = append(reports, report)
	}
	for _, order := range orders {
		if held[order.Request] == nil && !order.Pending {
			reports = append(reports, messaging.GrantReport{Request: order.Request, Reason: errDeleted.reason, Message: errDeleted.message})
		}
	}
	slices.SortFunc(reports, func(a, b messaging.GrantReport) int { return cmp.Compare(a.Request, b.Request) })
	return reports
}
