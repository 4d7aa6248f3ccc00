package installation

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// Unjudged is what is said of content that no controller has looked at.
var Unjudged = Headline{Reason: agentv1.ReasonPending, Message: "The agent has stored this content and has not reconciled it yet"}

// Pass is one reconcile of one installation. Change the object's status as you
// go, directly or with Set, and end with Save or Retire.
type Pass struct {
	// Previous is the status as the pass found it. Its digest may be of earlier content.
	Previous *agentv1.InstallationStatus
	// RecheckIn is the shortest time that Recheck was given, or zero.
	RecheckIn time.Duration

	keeper       *Keeper
	installation agentv1.Installation
	stored       agentv1.Installation
	retired      bool
}

// Begin starts a pass. If the content is new, the three conditions become
// Unknown, so that no verdict on earlier content vouches for it.
func (k *Keeper) Begin(installation agentv1.Installation) *Pass {
	status := installation.Observed()
	pass := &Pass{Previous: status.DeepCopy(), keeper: k, installation: installation, stored: clone(installation)}
	for _, condition := range []string{agentv1.ConditionInstalled, agentv1.ConditionHealthy, agentv1.ConditionProgressing} {
		if status.Digest != installation.Assigned().Digest || meta.FindStatusCondition(status.Conditions, condition) == nil {
			pass.Set(condition, metav1.ConditionUnknown, Unjudged.Reason, Unjudged.Message)
		}
	}
	status.Digest, status.ObservedGeneration = installation.Assigned().Digest, installation.GetGeneration()
	return pass
}

// Set sets a condition. Save fills in its time and generation.
func (p *Pass) Set(condition string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&p.installation.Observed().Conditions,
		metav1.Condition{Type: condition, Status: status, Reason: reason, Message: message})
}

// SetAll is Set for conditions that were judged elsewhere.
func (p *Pass) SetAll(conditions ...metav1.Condition) {
	for _, c := range conditions {
		p.Set(c.Type, c.Status, c.Reason, c.Message)
	}
}

// Recheck asks for another pass within a time. Zero asks for none.
func (p *Pass) Recheck(in time.Duration) {
	if in > 0 && (p.RecheckIn == 0 || in < p.RecheckIn) {
		p.RecheckIn = in
	}
}

// Repaired fires an event that names the drift which was put right.
func (p *Pass) Repaired(repairs []string) {
	note := messaging.Truncate("Repaired: " + strings.Join(repairs, "; "))
	p.keeper.events.Eventf(clone(p.installation), nil, corev1.EventTypeNormal, "DriftRepaired", "Repair", "%s", note)
}

// Kept logs the objects that were left in the cluster instead of being deleted, and fires an event that names them.
func (p *Pass) Kept(ctx context.Context, objects []string) {
	if len(objects) == 0 {
		return
	}
	log.FromContext(ctx).Info("Kept objects", "objects", objects)
	note := messaging.Truncate("Kept: " + strings.Join(objects, "; "))
	p.keeper.events.Eventf(clone(p.installation), nil, corev1.EventTypeNormal, "ObjectsKept", "Delete", "%s", note)
}

// Hold sets the Installed condition to say why nothing is being done.
func (p *Pass) Hold(hold *Hold) {
	p.Set(agentv1.ConditionInstalled, hold.Status, hold.Reason, hold.Message)
}

// Save writes the status if it has changed, and fires an event if its headline
// has. It may also be called before a long action; the object's spec stays as
// the pass found it. Once the content is ready, it deletes the copied Secrets that
// only earlier content had. After Retire it does nothing.
func (p *Pass) Save(ctx context.Context) error {
	if err := p.saveStatus(ctx); err != nil {
		return err
	}
	return p.keeper.pruneUnusedSecrets(ctx, p.installation)
}

func (p *Pass) saveStatus(ctx context.Context) error {
	p.stampConditions()
	before, err := statusOf(p.stored)
	if err != nil {
		return err
	}
	after, err := statusOf(p.installation)
	if err != nil || p.retired || bytes.Equal(before, after) {
		return err
	}

	// This controller is the only writer of status, so the uplink's changes to the
	// spec need not conflict. The test keeps it off a successor of the same name.
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"add","path":"/status","value":%s}]`,
		p.installation.GetUID(), after)
	written := clone(p.installation)
	err = p.keeper.Own.Status().Patch(ctx, written, client.RawPatch(types.JSONPatchType, patch))
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("saving status: %w", err)
	}
	if written.GetGeneration() == p.installation.GetGeneration() {
		p.installation.SetResourceVersion(written.GetResourceVersion())
	}
	p.announce(ctx)
	p.stored = clone(p.installation)
	return nil
}

// Retire ends a removal whose workload has gone: it deletes the copied Secrets,
// and then the object. If that has changed since it was read, the removal may
// have been cancelled: it stays, and the change starts another pass.
func (p *Pass) Retire(ctx context.Context) error {
	k, object := p.keeper, p.installation
	if err := k.deleteAllCopies(ctx, object); err != nil {
		return err
	}
	err := k.Own.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())})
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting %s: %w", object.GetName(), err)
	}
	p.retired = true
	return nil
}

// stampConditions moves a transition time only if the stored status differs,
// whatever values the condition went through during the pass.
func (p *Pass) stampConditions() {
	conditions := p.installation.Observed().Conditions
	for i := range conditions {
		condition := &conditions[i]
		condition.Message = messaging.Truncate(condition.Message)
		condition.ObservedGeneration = p.installation.GetGeneration()
		condition.LastTransitionTime = metav1.NewTime(p.keeper.Clock.Now())
		stored := meta.FindStatusCondition(p.stored.Observed().Conditions, condition.Type)
		if stored != nil && stored.Status == condition.Status {
			condition.LastTransitionTime = stored.LastTransitionTime
		}
	}
}

func (p *Pass) announce(ctx context.Context) {
	before, after := p.stored.Observed(), p.installation.Observed()
	headline := HeadlineOf(after.Conditions)
	if before.Digest == after.Digest && HeadlineOf(before.Conditions).Reason == headline.Reason {
		return
	}
	if headline.Reason == "" {
		headline = Headline{Reason: "Ready", Message: fmt.Sprintf("Revision %d is installed and healthy", p.installation.Assigned().Revision)}
	}
	severity := corev1.EventTypeNormal
	if headline.Warning {
		severity = corev1.EventTypeWarning
	}
	p.keeper.events.Eventf(clone(p.installation), nil, severity, headline.Reason, "Reconcile", "%s", headline.Message)
	log.FromContext(ctx).Info("Event", "type", severity, "reason", headline.Reason, "message", headline.Message)
}

func statusOf(installation agentv1.Installation) (json.RawMessage, error) {
	var parts struct {
		Status json.RawMessage `json:"status"`
	}
	whole, err := json.Marshal(installation)
	if err == nil {
		err = json.Unmarshal(whole, &parts)
	}
	return parts.Status, err
}

func clone(installation agentv1.Installation) agentv1.Installation {
	return installation.DeepCopyObject().(agentv1.Installation)
}
