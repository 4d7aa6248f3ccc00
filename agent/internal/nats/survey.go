package nats

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/installation"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// appliedAnnotation holds a record on the StatefulSet. Changes are judged against
// that, and not against a spec that someone may have edited.
const appliedAnnotation = "pennant.dev/applied"

// record is what was last applied.
type record struct {
	Digest string `json:"digest"`
	shape
	// Running is how many servers there are. It is more than Servers during a scale-down.
	Running int32 `json:"running"`
	// Site tells the servers from those of the same App on other clusters.
	Site string `json:"site"`
}

// survey is what exists under an instance's names, whoever it belongs to.
type survey struct {
	instance
	found  map[watch.Ref]watch.Object
	claims []corev1.PersistentVolumeClaim
	// last is nil if this instance has no StatefulSet.
	last *record
}

func (r *reconciler) survey(ctx context.Context, nats *agentv1.NATS) (*survey, error) {
	s := &survey{instance: instanceOf(nats), found: map[watch.Ref]watch.Object{}}
	if err := r.findIstio(ctx, &s.instance); err != nil {
		return nil, err
	}
	r.watcher.Track(s.key, nats.Spec.Digest, s.refs())
	for _, object := range r.watcher.Read(ctx, s.key) {
		if object.Err != nil {
			return nil, fmt.Errorf("reading %s: %w", object.Ref, object.Err)
		}
		s.found[object.Ref] = object
	}
	if err := r.findClaims(ctx, s); err != nil {
		return nil, err
	}
	if set := s.found[s.servers].Live; set != nil && s.owns(set) {
		s.last = recordOn(set)
	}
	return s, nil
}

func (r *reconciler) findClaims(ctx context.Context, s *survey) error {
	var claims corev1.PersistentVolumeClaimList
	err := r.client.List(ctx, &claims, client.InNamespace(s.servers.Namespace),
		client.MatchingLabels{watch.ManagedByLabel: managedBy, instanceLabel: s.servers.Name}, client.HasLabels{ownerKey})
	if err != nil {
		return fmt.Errorf("listing claims: %w", err)
	}
	s.claims = claims.Items
	return nil
}

// recordOn is nil if the annotation has been taken off or spoilt.
func recordOn(set metav1.Object) *record {
	var r record
	if json.Unmarshal([]byte(set.GetAnnotations()[appliedAnnotation]), &r) != nil || r.Servers < 1 || r.Running < r.Servers || r.Site == "" {
		return nil
	}
	return &r
}

// conflict names the first object that is in the way.
func (s *survey) conflict(want settings) *installation.Hold {
	hold := func(name string, object metav1.Object) *installation.Hold {
		reason, whose := agentv1.ReasonOwnershipConflict, "exists and is not this App's"
		if object.GetLabels()[ownerKey] != "" {
			reason, whose = agentv1.ReasonConflict, "belongs to another NATS App"
		}
		return &installation.Hold{
			Status: metav1.ConditionFalse, Reason: reason,
			Message: fmt.Sprintf("%s %s; remove it, or give this App another name or targetNamespace", name, whose),
		}
	}
	for _, ref := range slices.Backward(s.refs()) {
		if live := s.found[ref].Live; live != nil && !s.owns(live) && (ref != s.leaf || want.listener != nil) {
			return hold(ref.String(), live)
		}
	}
	for _, claim := range s.claims {
		if !s.owns(&claim) {
			return hold(claimName(&claim), &claim)
		}
	}
	return nil
}

// allows checks new content against what is running, or else against the
// volumes that an earlier installation left, which the servers would take over.
func (s *survey) allows(next shape) error {
	if s.last != nil {
		return s.last.become(next)
	}
	if len(s.claims) == 0 {
		return nil
	}
	left := shape{Servers: int32(len(s.claims)), Volume: next.Volume}
	if next.Class != "" {
		left.Class = ptr.Deref(s.claims[0].Spec.StorageClassName, "")
	}
	if err := left.become(next); err != nil {
		return fmt.Errorf("%w; or delete the volumes left from before, such as %s", err, claimName(&s.claims[0]))
	}
	return nil
}

// next is the record to apply. Servers that are to go stay until they have
// handed over their streams, and so do those that volumes were left for.
func (s *survey) next(digest string, want shape, password string) record {
	// Servers are known to each other by name, so the name must last as long as their data.
	sum := sha256.Sum256([]byte(password))
	next := record{Digest: digest, shape: want, Running: int32(len(s.claims)), Site: hex.EncodeToString(sum[:4])}
	if s.last != nil {
		next.Running, next.Site = s.last.Running, s.last.Site
	} else if len(s.claims) > 0 {
		next.Site = cmp.Or(s.claims[0].Annotations[siteAnnotation], next.Site)
	}
	if next.Running = max(next.Running, want.Servers); want.Servers == 1 {
		next.Running = 1
	}
	return next
}

func claimName(claim *corev1.PersistentVolumeClaim) string {
	return "PersistentVolumeClaim " + claim.Namespace + "/" + claim.Name
}

func keyOf(ref watch.Ref) client.ObjectKey {
	return client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}
}
