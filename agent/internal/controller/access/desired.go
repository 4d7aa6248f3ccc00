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
func (m *Manager) Accept(ctx context.Context, desired messaging.DesiredAccess) error {
	r := m.current.Load()
	if r == nil {
		return msgclient.ErrNotLeading
	}
	err := r.syncGrants(ctx, desired)
	if err != nil && ctx.Err() == nil {
		log.FromContext(r.ctx).Error(err, "Cannot store the hub's grants of access; still trying")
	}
	err = errors.Join(err, r.watchTargets(ctx, desired.Targets))
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.desired = desired
	}
	return err
}

// syncGrants makes the AccessGrants match the desired access. A failure to write one does not stop the others.
func (r *reconciler) syncGrants(ctx context.Context, desired messaging.DesiredAccess) error {
	now := r.clock.Now()
	stored, err := r.listGrants(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for _, want := range desired.Grants {
		grant := stored[want.Request]
		switch {
		case grant == nil && want.Terms != nil:
			// Only the time that is left is taken from the hub, so the two clocks need not agree.
			errs = append(errs, r.client.Create(ctx, &agentv1.AccessGrant{
				ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: string(want.Request)},
				Spec: agentv1.AccessGrantSpec{
					AccessTerms: *want.Terms, ReceivedAt: metav1.NewMicroTime(now),
					Deadline: metav1.NewMicroTime(now.Add(want.Terms.ExpiresAt.Sub(desired.Now))),
				},
			}))
		case grant != nil && want.Withdrawn && !grant.Spec.Revoked && grant.Status.EndedAt == nil:
			errs = append(errs, r.client.Patch(ctx, grant, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"revoked": true}}`))))
		}
		delete(stored, want.Request)
	}
	for _, unwanted := range stored {
		errs = append(errs, client.IgnoreNotFound(r.client.Delete(ctx, unwanted)))
	}
	return errors.Join(errs...)
}

func (r *reconciler) listGrants(ctx context.Context) (map[types.UID]*agentv1.AccessGrant, error) {
	var list agentv1.AccessGrantList
	if err := r.client.List(ctx, &list, client.InNamespace(r.namespace)); err != nil {
		return nil, fmt.Errorf("listing AccessGrants: %w", err)
	}
	stored := map[types.UID]*agentv1.AccessGrant{}
	for i := range list.Items {
		stored[types.UID(list.Items[i].Name)] = &list.Items[i]
	}
	return stored, nil
}

// Report implements msgclient.AccessManager.
func (m *Manager) Report(ctx context.Context) (messaging.AccessReport, error) {
	r := m.current.Load()
	if r == nil {
		return messaging.AccessReport{}, msgclient.ErrNotLeading
	}
	stored, err := r.listGrants(ctx)
	if err != nil {
		return messaging.AccessReport{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	report := messaging.AccessReport{Applied: r.desired.Digest, Grants: grantReports(stored, r.desired.Grants)}
	for _, target := range r.desired.Targets {
		if seen := r.targets[target]; seen != nil {
			report.Targets = append(report.Targets, seen.report)
		}
	}
	return report, nil
}

func grantReports(stored map[types.UID]*agentv1.AccessGrant, desired []messaging.DesiredGrant) []messaging.GrantReport {
	var reports []messaging.GrantReport
	for request, grant := range stored {
		status := grant.Status
		report := messaging.GrantReport{
			Request: request, Reason: cmp.Or(status.Reason, agentv1.ReasonGranting),
			Message: status.Message, AccessRecord: status.AccessRecord,
		}
		// Commands are sent only once the hub has said how many it has stored.
		end := 0
		i := slices.IndexFunc(desired, func(want messaging.DesiredGrant) bool { return want.Request == request })
		if i >= 0 {
			report.From = min(desired[i].Recorded, len(status.Commands))
			end = min(report.From+messaging.CommandsPerReport, len(status.Commands))
		}
		report.Commands, report.More = status.Commands[report.From:end], end < len(status.Commands)
		reports = append(reports, report)
	}
	for _, want := range desired {
		if stored[want.Request] == nil && !want.Pending {
			reports = append(reports, messaging.GrantReport{Request: want.Request, Reason: errDeleted.reason, Message: errDeleted.message})
		}
	}
	slices.SortFunc(reports, func(a, b messaging.GrantReport) int { return cmp.Compare(a.Request, b.Request) })
	return reports
}
