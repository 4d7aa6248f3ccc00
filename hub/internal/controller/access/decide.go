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

// inputs are all that decide reads.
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

// decision builds a request's next status.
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
	if withdrawn := checkWithdrawn(d.request); withdrawn != nil {
		d.deny(fleetv1.AccessRevoked, withdrawn)
		return
	}
	if !d.now.Before(nextDeadline(d.request)) {
		d.deny(fleetv1.AccessExpired, denyf(agentv1.ReasonAccessExpired, "It was not granted within a day; make a new request"))
		return
	}
	if denied := cmp.Or(d.policyDenial, d.checkTemplate()); denied != nil {
		d.deny(fleetv1.AccessDenied, denied)
		return
	}
	blocked := cmp.Or(verifyTarget(d.template.Spec.Target, d.cluster, d.report), d.checkApproval(), d.checkLimit())
	switch {
	case blocked == nil:
		d.status.Granted = new(d.template.granted())
		d.status.ExpiresAt = &metav1.Time{Time: d.now.Add(d.template.duration(d.request)).Truncate(time.Second)}
		d.set(fleetv1.AccessGranting, metav1.ConditionUnknown, agentv1.ReasonGranting, "The hub has granted it, and waits for the agent")
	case blocked.reason == agentv1.ReasonTargetNotFound || blocked.reason == fleetv1.ReasonLimitExceeded:
		d.deny(fleetv1.AccessDenied, blocked)
	default:
		d.set(fleetv1.AccessPending, metav1.ConditionUnknown, blocked.reason, blocked.message)
	}
}

// checkTemplate returns nil if the template allows the request. It is asked again for as long as the access lasts.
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
		return denyf(agentv1.ReasonPodNotInTarget,
			"AccessTemplate %s gives a clone, and no live pod; ask without naming one", spec.Template)
	case granted == nil && in.template.checkClone() != nil:
		return in.template.checkClone()
	}
	return cmp.Or(in.template.checkCluster(in.cluster), in.template.checkRequester(spec))
}

func (in inputs) checkApproval() *denial {
	approver := in.request.Annotations[fleetv1.AnnotationApprovedBy]
	if !in.template.Spec.RequireApproval || approver != "" && approver != in.request.Spec.Requester {
		return nil
	}
	return denyf(fleetv1.ReasonAwaitingApproval,
		"A second person must run 'pennant access approve %s -n %s'", in.request.Name, in.request.Namespace)
}

func (in inputs) checkLimit() *denial {
	if in.openGrants < messaging.MaxGrants {
		return nil
	}
	return denyf(fleetv1.ReasonLimitExceeded,
		"Cluster %s has %d requests open, which is the limit; revoke one first", in.cluster.Name, in.openGrants)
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

// decideGranted updates the record of a request that has been granted, and its phase until the access has ended.
func (d decision) decideGranted() {
	status := d.status
	reported := grantIn(d.report, d.request.UID)
	if reported != nil && status.EndedAt == nil {
		mergeRecord(&status.AccessRecord, reported, d.now)
	}
	if status.Phase.Over() {
		return
	}
	expired := !d.now.Before(status.ExpiresAt.Time)
	cause := cmp.Or(checkWithdrawn(d.request), d.checkTemplate())
	if cause != nil && status.Revocation == nil && !expired {
		status.Revocation = &fleetv1.Revocation{Reason: cause.reason, Message: cause.message}
	}

	expiry := status.ExpiresAt.UTC().Format(time.RFC3339)
	ended := reported != nil && reported.Ended()
	switch {
	case ended && reported.Reason != agentv1.ReasonAccessExpired:
		d.endEarly(reported)
	case ended || expired:
		d.deny(fleetv1.AccessExpired, denyf(agentv1.ReasonAccessExpired, "It expired at %s", expiry))
	case status.Revocation != nil:
		d.deny(fleetv1.AccessRevoking, denyf(fleetv1.ReasonRevocationPending,
			"%s. The hub carries no more sessions, but %s has not confirmed that the Role is gone; it ends there at %s at the latest",
			status.Revocation.Message, d.request.Spec.Cluster, expiry))
	case !d.cluster.Status.Reachable():
		why := unreachable(d.cluster)
		d.set(status.Phase, metav1.ConditionUnknown, why.reason, why.message)
	case status.StartedAt != nil:
		message := fmt.Sprintf("Pod %s/%s can be used until %s", status.Granted.Target.Namespace, status.Pod, expiry)
		if d.request.Spec.Key == "" && !status.Granted.KubectlAccess {
			message += ", but the request has no spec.key and its template no kubectlAccess; ask with 'pennant access request'"
		}
		d.set(fleetv1.AccessActive, metav1.ConditionTrue, agentv1.ReasonGranted, message)
	case reported != nil && reported.Message != "":
		d.set(fleetv1.AccessGranting, metav1.ConditionUnknown, agentv1.ReasonGranting, reported.Message)
	}
}

// endEarly handles a cluster's report that the access ended before its expiry.
func (d decision) endEarly(reported *messaging.GrantReport) {
	switch {
	case d.status.Revocation != nil:
		d.deny(fleetv1.AccessRevoked, &denial{d.status.Revocation.Reason, d.status.Revocation.Message})
	case d.status.StartedAt == nil:
		d.deny(fleetv1.AccessDenied, &denial{reported.Reason, reported.Message})
	default:
		d.deny(fleetv1.AccessRevoked, &denial{reported.Reason, reported.Message})
	}
}

// mergeRecord adds what a cluster reports to a request's record. It never changes what the record already holds.
func mergeRecord(record *agentv1.AccessRecord, reported *messaging.GrantReport, now time.Time) {
	record.Pod = cmp.Or(record.Pod, reported.Pod)
	record.StartedAt = cmp.Or(record.StartedAt, reported.StartedAt.DeepCopy())
	known := len(record.Commands) - reported.From
	if known < 0 {
		return // earlier commands are missing, and the agent will send those first
	}
	for i := known; i < len(reported.Commands); i++ {
		record.Commands = append(record.Commands, *reported.Commands[i].DeepCopy())
	}
	// Nothing is added once endedAt is set, so it waits for the last command.
	if reported.Ended() && !reported.More {
		record.EndedAt = cmp.Or(reported.EndedAt.DeepCopy(), &metav1.Time{Time: now.Truncate(time.Second)})
	}
}

func (d decision) deny(phase fleetv1.AccessPhase, why *denial) {
	d.set(phase, metav1.ConditionFalse, why.reason, why.message)
}

func (d decision) set(phase fleetv1.AccessPhase, ready metav1.ConditionStatus, reason, message string) {
	d.status.Phase = phase
	setReady(&d.status.Conditions, d.request.Generation, d.now, metav1.Condition{Status: ready, Reason: reason, Message: message})
}

func setReady(conditions *[]metav1.Condition, generation int64, now time.Time, ready metav1.Condition) {
	ready.Type, ready.ObservedGeneration = fleetv1.ConditionReady, generation
	ready.LastTransitionTime = metav1.NewTime(now.Truncate(time.Second))
	meta.SetStatusCondition(conditions, ready)
}
