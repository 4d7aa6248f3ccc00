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

// situation is all that is known about one request.
type situation struct {
	request *fleetv1.AccessRequest
	// template and cluster are nil if they do not exist.
	template *template
	cluster  *fleetv1.Cluster
	report   messaging.AccessReport
	endpoint messaging.Endpoint

	// These two matter only until the request is granted.
	unvouched  *objection
	openGrants int
}

// decision is a request's status in the making.
type decision struct {
	situation
	status *fleetv1.AccessRequestStatus
	now    time.Time
}

// decide returns the status that a request should have.
func decide(s situation, now time.Time) fleetv1.AccessRequestStatus {
	d := decision{situation: s, status: s.request.Status.DeepCopy(), now: now}
	d.status.ObservedGeneration = s.request.Generation
	switch {
	case d.status.Granted != nil:
		d.follow()
	case !d.status.Phase.Over():
		d.consider()
	}
	d.status.Addresses, d.status.CAPin = nil, ""
	if d.status.Phase == fleetv1.AccessActive && s.request.Spec.Key != "" {
		d.status.Addresses, d.status.CAPin = s.endpoint.Addresses, s.endpoint.CAPin
	}
	return *d.status
}

// due returns when a request's status changes by the passing of time alone.
func due(request *fleetv1.AccessRequest) time.Time {
	if request.Status.ExpiresAt != nil {
		return request.Status.ExpiresAt.Time
	}
	return request.CreationTimestamp.Add(fleetv1.AccessPendingLimit)
}

// consider decides on a request that has not been granted.
func (d decision) consider() {
	if taken := withdrawal(d.request); taken != nil {
		d.set(fleetv1.AccessRevoked, metav1.ConditionFalse, *taken)
	} else if !d.now.Before(due(d.request)) {
		d.set(fleetv1.AccessExpired, metav1.ConditionFalse, objection{agentv1.ReasonAccessExpired, "It was not granted within a day; make a new request"})
	} else if refusal := cmp.Or(d.unvouched, d.entitlement()); refusal != nil {
		d.set(fleetv1.AccessDenied, metav1.ConditionFalse, *refusal)
	} else if obstacle := cmp.Or(d.target(), d.approval(), d.room()); obstacle == nil {
		d.status.Granted = new(d.template.terms())
		d.status.ExpiresAt = &metav1.Time{Time: d.now.Add(d.template.duration(d.request)).Truncate(time.Second)}
		d.set(fleetv1.AccessGranting, metav1.ConditionUnknown, objection{agentv1.ReasonGranting, "The hub has granted it, and waits for the agent"})
	} else if obstacle.reason == agentv1.ReasonTargetNotFound || obstacle.reason == fleetv1.ReasonLimitExceeded {
		d.set(fleetv1.AccessDenied, metav1.ConditionFalse, *obstacle)
	} else {
		d.set(fleetv1.AccessPending, metav1.ConditionUnknown, *obstacle)
	}
}

// entitlement returns nil for as long as the template gives this person this access.
func (s situation) entitlement() *objection {
	spec, granted := &s.request.Spec, s.request.Status.Granted
	switch {
	case granted != nil && (s.template == nil || string(s.template.UID) != granted.TemplateUID):
		return objectf(fleetv1.ReasonTemplateNotFound, "AccessTemplate %s was deleted", spec.Template)
	case s.template == nil:
		return objectf(fleetv1.ReasonTemplateNotFound, "Namespace %s has no AccessTemplate %s", s.request.Namespace, spec.Template)
	case s.cluster == nil:
		return objectf(fleetv1.ReasonClusterNotSelected, "There is no cluster %s", spec.Cluster)
	case granted != nil && *granted != s.template.terms():
		return objectf(fleetv1.ReasonTemplateChanged, "AccessTemplate %s now has another target, mode or kubectlAccess", spec.Template)
	case spec.Pod != "" && s.template.Spec.Mode == agentv1.AccessClone:
		return objectf(agentv1.ReasonPodNotInTarget, "AccessTemplate %s gives a clone, and no live pod; ask without naming one", spec.Template)
	case granted == nil && s.template.checkClone() != nil:
		return s.template.checkClone()
	}
	return cmp.Or(s.template.covers(s.cluster), s.template.allows(spec))
}

func (s situation) target() *objection { return verify(s.template.Spec.Target, s.cluster, s.report) }

func (s situation) approval() *objection {
	approver := s.request.Annotations[fleetv1.AnnotationApprovedBy]
	if !s.template.Spec.RequireApproval || approver != "" && approver != s.request.Spec.Requester {
		return nil
	}
	return objectf(fleetv1.ReasonAwaitingApproval, "A second person must run 'pennant access approve %s -n %s'", s.request.Name, s.request.Namespace)
}

func (s situation) room() *objection {
	if s.openGrants < messaging.MaxGrants {
		return nil
	}
	return objectf(fleetv1.ReasonLimitExceeded, "Cluster %s has %d requests open, which is the limit; revoke one first", s.cluster.Name, s.openGrants)
}

func withdrawal(request *fleetv1.AccessRequest) *objection {
	if revoker := request.Annotations[fleetv1.AnnotationRevokedBy]; revoker != "" {
		return objectf(agentv1.ReasonAccessRevoked, "Revoked by %s", revoker)
	}
	if request.DeletionTimestamp != nil {
		return objectf(agentv1.ReasonAccessRevoked, "The request was deleted")
	}
	return nil
}

// follow keeps the record of a request that has been granted, and sees it to its end.
func (d decision) follow() {
	status, held := d.status, grantIn(d.report, d.request.UID)
	if held != nil && status.EndedAt == nil {
		record(&status.AccessRecord, held, d.now)
	}
	if status.Phase.Over() {
		return
	}
	expired := !d.now.Before(status.ExpiresAt.Time)
	if cause := cmp.Or(withdrawal(d.request), d.entitlement()); cause != nil && status.Revocation == nil && !expired {
		status.Revocation = &fleetv1.Revocation{Reason: cause.reason, Message: cause.message}
	}

	switch expiry := status.ExpiresAt.UTC().Format(time.RFC3339); {
	case held != nil && held.Ended() && held.Reason != agentv1.ReasonAccessExpired:
		d.endEarly(held)
	case expired || held != nil && held.Ended():
		d.set(fleetv1.AccessExpired, metav1.ConditionFalse, objection{agentv1.ReasonAccessExpired, "It expired at " + expiry})
	case status.Revocation != nil:
		d.set(fleetv1.AccessRevoking, metav1.ConditionFalse, *objectf(fleetv1.ReasonRevocationPending,
			"%s. The hub carries no more sessions, but %s has not confirmed that the Role is gone; it ends there at %s at the latest",
			status.Revocation.Message, d.request.Spec.Cluster, expiry))
	case !d.cluster.Status.Reachable():
		d.set(status.Phase, metav1.ConditionUnknown, *silence(d.cluster))
	case status.StartedAt != nil:
		message := fmt.Sprintf("Pod %s/%s can be used until %s", status.Granted.Target.Namespace, status.Pod, expiry)
		if d.request.Spec.Key == "" && !status.Granted.KubectlAccess {
			message += ", but the request has no spec.key and its template no kubectlAccess; ask with 'pennant access request'"
		}
		d.set(fleetv1.AccessActive, metav1.ConditionTrue, objection{agentv1.ReasonGranted, message})
	case held != nil && held.Message != "":
		d.set(fleetv1.AccessGranting, metav1.ConditionUnknown, objection{agentv1.ReasonGranting, held.Message})
	}
}

// endEarly follows a cluster's word that the access is over, before its time.
func (d decision) endEarly(held *messaging.GrantReport) {
	switch {
	case d.status.Revocation != nil:
		d.set(fleetv1.AccessRevoked, metav1.ConditionFalse, objection{d.status.Revocation.Reason, d.status.Revocation.Message})
	case d.status.StartedAt == nil:
		d.set(fleetv1.AccessDenied, metav1.ConditionFalse, objection{held.Reason, held.Message})
	default:
		d.set(fleetv1.AccessRevoked, metav1.ConditionFalse, objection{held.Reason, held.Message})
	}
}

// record adds what a cluster reports. Nothing that is on record ever changes.
func record(kept *agentv1.AccessRecord, held *messaging.GrantReport, now time.Time) {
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

func (d decision) set(phase fleetv1.AccessPhase, ready metav1.ConditionStatus, why objection) {
	d.status.Phase = phase
	setReady(&d.status.Conditions, d.request.Generation, d.now, ready, why)
}

func setReady(conditions *[]metav1.Condition, generation int64, now time.Time, status metav1.ConditionStatus, why objection) {
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: fleetv1.ConditionReady, Status: status, Reason: why.reason, Message: why.message,
		ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(now.Truncate(time.Second)),
	})
}
