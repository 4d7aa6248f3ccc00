package access

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// inputs is all that is known about one request.
type inputs struct {
	request *fleetv1.AccessRequest
	// template and cluster are nil if they do not exist.
	template *template
	cluster  *fleetv1.Cluster
	report   messaging.AccessReport
	endpoint messaging.Endpoint

	// These two matter only until the request is granted.
	policyDenial *denial
	openGrants   int
}

// decision is a request's status in the making.
type decision struct {
	inputs
	status *fleetv1.AccessRequestStatus
	now    time.Time
}

// decide returns the status that a request should have.
func decide(in inputs, now time.Time) fleetv1.AccessRequestStatus {
	d := decision{inputs: in, status: in.request.Status.DeepCopy(), now: now}
	d.status.ObservedGeneration = in.request.Generation
	switch {
	case d.status.Granted != nil:
		d.decideGranted()
	case !d.status.Phase.Over():
		d.decidePending()
	}
	d.status.Addresses, d.status.CAPin = nil, ""
	if d.status.Phase == fleetv1.AccessActive && in.request.Spec.Key != "" {
		d.status.Addresses, d.status.CAPin = in.endpoint.Addresses, in.endpoint.CAPin
	}
	return *d.status
}

// nextDeadline returns when a request's status changes by the passing of time alone.
func nextDeadline(request *fleetv1.AccessRequest) time.Time {
	if request.Status.ExpiresAt != nil {
		return request.Status.ExpiresAt.Time
	}
	return request.CreationTimestamp.Add(fleetv1.AccessPendingLimit)
}

// decidePending decides on a request that has not been granted.
func (d decision) decidePending() {
	if taken := checkWithdrawn(d.request); taken != nil {
		d.set(fleetv1.AccessRevoked, metav1.ConditionFalse, *taken)
	} else if !d.now.Before(nextDeadline(d.request)) {
		d.set(fleetv1.AccessExpired, metav1.ConditionFalse, denial{agentv1.ReasonAccessExpired, "It was not granted within a day; make a new request"})
	} else if refusal := cmp.Or(d.policyDenial, d.checkTemplate()); refusal != nil {
		d.set(fleetv1.AccessDenied, metav1.ConditionFalse, *refusal)
	} else if obstacle := cmp.Or(d.checkTarget(), d.checkApproval(), d.checkLimit()); obstacle == nil {
		d.status.Granted = new(d.template.granted())
		d.status.ExpiresAt = &metav1.Time{Time: d.now.Add(d.template.duration(d.request)).Truncate(time.Second)}
		d.set(fleetv1.AccessGranting, metav1.ConditionUnknown, denial{agentv1.ReasonGranting, "The hub has granted it, and waits for the agent"})
	} else if obstacle.reason == agentv1.ReasonTargetNotFound || obstacle.reason == fleetv1.ReasonLimitExceeded {
		d.set(fleetv1.AccessDenied, metav1.ConditionFalse, *obstacle)
	} else {
		d.set(fleetv1.AccessPending, metav1.ConditionUnknown, *obstacle)
	}
}

// checkTemplate returns nil for as long as the template gives this person this access.
func (in inputs) checkTemplate() *denial {
	spec, granted := &in.request.Spec, in.request.Status.Granted
	switch {
	case granted != nil && (in.template == nil || string(in.template.UID) != granted.TemplateUID):
		return denyf(fleetv1.ReasonTemplateNotFound, "AccessTemplate %s was deleted", spec.Template)
	case in.template == nil:
		return denyf(fleetv1.ReasonTemplateNotFound, "Namespace %s has no AccessTemplate %s", in.request.Namespace, spec.Template)
	case in.cluster == nil:
		return denyf(fleetv1.ReasonClusterNotSelected, "There is no cluster %s", spec.Cluster)
	case granted != nil && *granted != in.template.granted():
		return denyf(fleetv1.ReasonTemplateChanged, "AccessTemplate %s now has another target, mode or kubectlAccess", spec.Template)
	case spec.Pod != "" && in.template.Spec.Mode == agentv1.AccessClone:
		return denyf(agentv1.ReasonPodNotInTarget, "AccessTemplate %s gives a clone, and no live pod; ask without naming one", spec.Template)
	case granted == nil && in.template.checkClone() != nil:
		return in.template.checkClone()
	}
	return cmp.Or(in.template.checkCluster(in.cluster), in.template.checkRequester(spec))
}

func (in inputs) checkTarget() *denial {
	return verifyTarget(in.template.Spec.Target, in.cluster, in.report)
}

func (in inputs) checkApproval() *denial {
	approver := in.request.Annotations[fleetv1.AnnotationApprovedBy]
	if !in.template.Spec.RequireApproval || approver != "" && approver != in.request.Spec.Requester {
		return nil
	}
	return denyf(fleetv1.ReasonAwaitingApproval, "A second person must run 'pennant access approve %s -n %s'", in.request.Name, in.request.Namespace)
}

func (in inputs) checkLimit() *denial {
	if in.openGrants < messaging.MaxGrants {
		return nil
	}
	return denyf(fleetv1.ReasonLimitExceeded, "Cluster %s has %d requests open, which is the limit; revoke one first", in.cluster.Name, in.openGrants)
}

func checkWithdrawn(request *fleetv1.AccessRequest) *denial {
	if revoker := request.Annotations[fleetv1.AnnotationRevokedBy]; revoker != "" {
		return denyf(agentv1.ReasonAccessRevoked, "Revoked by %s", revoker)
	}
	if request.DeletionTimestamp != nil {
		return denyf(agentv1.ReasonAccessRevoked, "The request was deleted")
	}
	return nil
}

// decideGranted keeps the record of a request that has been granted, and sees it to its end.
func (d decision) decideGranted() {
	status, held := d.status, grantIn(d.report, d.request.UID)
	if held != nil && status.EndedAt == nil {
		mergeRecord(&status.AccessRecord, held, d.now)
	}
	if status.Phase.Over() {
		return
	}
	expired := !d.now.Before(status.ExpiresAt.Time)
	if cause := cmp.Or(checkWithdrawn(d.request), d.checkTemplate()); cause != nil && status.Revocation == nil && !expired {
		status.Revocation = &fleetv1.Revocation{Reason: cause.reason, Message: cause.message}
	}

	switch expiry := status.ExpiresAt.UTC().Format(time.RFC3339); {
	case held != nil && held.Ended() && held.Reason != agentv1.ReasonAccessExpired:
		d.endEarly(held)
	case expired || held != nil && held.Ended():
		d.set(fleetv1.AccessExpired, metav1.ConditionFalse, denial{agentv1.ReasonAccessExpired, "It expired at " + expiry})
	case status.Revocation != nil:
		d.set(fleetv1.AccessRevoking, metav1.ConditionFalse, *denyf(fleetv1.ReasonRevocationPending,
			"%s. The hub carries no more sessions, but %s has not confirmed that the Role is gone; it ends there at %s at the latest",
			status.Revocation.Message, d.request.Spec.Cluster, expiry))
	case !d.cluster.Status.Reachable():
		d.set(status.Phase, metav1.ConditionUnknown, *unreachable(d.cluster))
	case status.StartedAt != nil:
		message := fmt.Sprintf("Pod %s/%s can be used until %s", status.Granted.Target.Namespace, status.Pod, expiry)
		if d.request.Spec.Key == "" && !status.Granted.KubectlAccess {
			message += ", but the request has no spec.key and its template no kubectlAccess; ask with 'pennant access request'"
		}
		d.set(fleetv1.AccessActive, metav1.ConditionTrue, denial{agentv1.ReasonGranted, message})
	case held != nil && held.Message != "":
		d.set(fleetv1.AccessGranting, metav1.ConditionUnknown, denial{agentv1.ReasonGranting, held.Message})
	}
}

// endEarly follows a cluster's word that the access is over, before its time.
func (d decision) endEarly(held *messaging.GrantReport) {
	switch {
	case d.status.Revocation != nil:
		d.set(fleetv1.AccessRevoked, metav1.ConditionFalse, denial{d.status.Revocation.Reason, d.status.Revocation.Message})
	case d.status.StartedAt == nil:
		d.set(fleetv1.AccessDenied, metav1.ConditionFalse, denial{held.Reason, held.Message})
	default:
		d.set(fleetv1.AccessRevoked, metav1.ConditionFalse, denial{held.Reason, held.Message})
	}
}

// mergeRecord adds what a cluster reports. Nothing that is on record ever changes.
func mergeRecord(kept *agentv1.AccessRecord, held *messaging.GrantReport, now time.Time) {
	kept.Pod, kept.StartedAt = cmp.Or(kept.Pod, held.Pod), cmp.Or(kept.StartedAt, held.StartedAt.DeepCopy())
	known := len(kept.Commands) - held.From
	for i := known; known >= 0 && i < len(held.Commands); i++ {
		kept.Commands = append(kept.Commands, *held.Commands[i].DeepCopy())
	}
	// The end closes the record, so it comes after the last command.
	if held.Ended() && !held.More && known >= 0 {
		kept.EndedAt = cmp.Or(held.EndedAt.DeepCopy(), &metav1.Time{Time: now.Truncate(time.Second)})
	}
}

func (d decision) set(phase fleetv1.AccessPhase, ready metav1.ConditionStatus, why denial) {
	d.status.Phase = phase
	setReady(&d.status.Conditions, d.request.Generation, d.now, ready, why)
}

func setReady(conditions *[]metav1.Condition, generation int64, now time.Time, status metav1.ConditionStatus, why denial) {
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: fleetv1.ConditionReady, Status: status, Reason: why.reason, Message: why.message,
		ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(now.Truncate(time.Second)),
	})
}
