package nats

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/kube/impersonate"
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
	// Defaults are also in the agent's own Secret, so that they outlast the loss of either.
	Defaults defaults `json:"defaults,omitzero"`
	// HasPolicy says that the cluster has a NetworkPolicy.
	HasPolicy bool `json:"hasPolicy,omitempty"`
	// Remotes is how many remotes each server dials. A cluster that has not changed since 0.1.0 does not record it.
	Remotes int `json:"remotes,omitempty"`
	// AwaitedLinks were up before this content was applied, and have not been seen up since.
	AwaitedLinks links `json:"awaitedLinks,omitzero"`
}

// snapshot is what exists under an instance's names, whoever it belongs to.
type snapshot struct {
	instance
	found  map[watch.Ref]watch.Object
	claims []corev1.PersistentVolumeClaim
	// last is nil if this instance has no StatefulSet.
	last *record
	// stored is the agent's own Secret for the instance. It has no UID if it does not exist.
	stored *corev1.Secret
}

func (r *reconciler) observe(ctx context.Context, nats *agentv1.NATS) (*snapshot, error) {
	s, err := r.readHistory(ctx, nats)
	if err != nil {
		return nil, err
	}
	last := ptr.Deref(s.last, record{})
	keepsOldDefaults := s.last != nil && !last.Defaults.Hardened && last.Digest == nats.Spec.Digest
	s.skipPolicy = !last.HasPolicy && (keepsOldDefaults || !ptr.Deref(nats.Spec.NetworkPolicy, true))

	r.watcher.Track(s.key, nats.Spec.Digest, s.refs())
	for _, object := range r.watcher.Read(ctx, s.key) {
		if object.Err != nil {
			return nil, fmt.Errorf("reading %s: %w", object.Ref, object.Err)
		}
		s.found[object.Ref] = object
	}
	return s, nil
}

// readHistory reads what earlier passes left: the record, the claims and the agent's own Secret.
// Of the other objects it finds only the StatefulSet.
func (r *reconciler) readHistory(ctx context.Context, nats *agentv1.NATS) (*snapshot, error) {
	s := &snapshot{instance: instanceOf(nats), found: map[watch.Ref]watch.Object{}}
	if err := r.findIstio(ctx, &s.instance); err != nil {
		return nil, err
	}
	s.stored = s.agentSecret()
	if err := r.client.Get(impersonate.Agent(ctx), client.ObjectKeyFromObject(s.stored), s.stored); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the generated passwords: %w", err)
	}
	set := s.servers.Object()
	switch err := r.client.Get(ctx, keyOf(s.servers), set); {
	case err == nil:
		s.found[s.servers] = watch.Object{Ref: s.servers, Live: set}
		if s.owns(set) {
			s.last = recordOn(set)
		}
	case !apierrors.IsNotFound(err):
		return nil, fmt.Errorf("reading %s: %w", s.servers, err)
	}
	return s, r.findClaims(ctx, s)
}

func (r *reconciler) findClaims(ctx context.Context, s *snapshot) error {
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
	if json.Unmarshal([]byte(set.GetAnnotations()[appliedAnnotation]), &r) != nil || r.Servers < 1 || r.Running < r.Servers ||
		r.Site == "" {
		return nil
	}
	return &r
}

// conflict names the first object that is in the way.
func (s *snapshot) conflict(want settings) *installation.Blocker {
	blocker := func(name string, object metav1.Object) *installation.Blocker {
		reason, whose := agentv1.ReasonOwnershipConflict, "exists and is not this App's"
		if object.GetLabels()[ownerKey] != "" {
			reason, whose = agentv1.ReasonConflict, "belongs to another NATS App"
		}
		return &installation.Blocker{
			Status: metav1.ConditionFalse, Reason: reason,
			Message: fmt.Sprintf("%s %s; remove it, or give this App another name or targetNamespace", name, whose),
		}
	}
	for _, ref := range slices.Backward(s.refs()) {
		if live := s.found[ref].Live; live != nil && !s.owns(live) && !slices.Contains(s.unused(want), ref) {
			return blocker(ref.String(), live)
		}
	}
	for _, claim := range s.claims {
		if !s.owns(&claim) {
			return blocker(claimName(&claim), &claim)
		}
	}
	return nil
}

// unused lists the objects that a cluster with these settings does without. Others may use their names.
func (i instance) unused(want settings) (refs []watch.Ref) {
	if want.listener == nil {
		refs = append(refs, i.leaf)
	}
	if !want.hasGeneratedLogin() {
		refs = append(refs, i.login)
	}
	if !want.hasNetworkPolicy() {
		refs = append(refs, i.policy)
	}
	return refs
}

// checkShape checks new content against what is running, or else against the
// volumes that an earlier installation left, which the servers would take over.
func (s *snapshot) checkShape(next shape) error {
	if s.last != nil {
		return s.last.checkChangeTo(next)
	}
	if len(s.claims) == 0 {
		return nil
	}
	left := shape{Servers: int32(len(s.claims)), Volume: next.Volume}
	if next.Class != "" {
		left.Class = ptr.Deref(s.claims[0].Spec.StorageClassName, "")
	}
	err := left.checkChangeTo(next)
	if err == nil && left.Servers == 1 && next.Servers > 1 {
		err = errors.New("nats.size cannot grow from 1 while the server cannot be asked for its streams, which it would drop " +
			"on joining a cluster; start it with size 1 first")
	}
	if err != nil {
		return fmt.Errorf("%w; or delete the volumes left from before, such as %s", err, claimName(&s.claims[0]))
	}
	return nil
}

// next is the record to apply. Servers that are to go stay until they have
// handed over their streams, and so do those that volumes were left for.
func (s *snapshot) next(digest string, want settings, password string) record {
	// Servers are known to each other by name, so the name must last as long as their data.
	sum := sha256.Sum256([]byte(password))
	next := record{
		Digest: digest, shape: want.shape, Running: int32(len(s.claims)), Site: hex.EncodeToString(sum[:4]),
		Defaults: want.defaults, HasPolicy: want.hasNetworkPolicy(),
	}
	if want.defaults.Hardened {
		next.Remotes = len(want.remoteHosts())
	}
	if s.last != nil {
		next.Running, next.Site, next.AwaitedLinks = s.last.Running, s.last.Site, s.last.AwaitedLinks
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
