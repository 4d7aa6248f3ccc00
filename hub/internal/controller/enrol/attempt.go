package enrol

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// attempt is a request to enrol with a genuine token, together with the stored objects that decide it.
type attempt struct {
	key  string
	uid  types.UID
	name string

	token *fleetv1.JoinToken
	// cluster has only its name set if the Cluster does not exist.
	cluster *fleetv1.Cluster
	// duplicates are the other Clusters that have this key or UID.
	duplicates []string
}

func (a attempt) validName() bool  { return len(validation.IsDNS1123Label(a.name)) == 0 }
func (a attempt) counted() bool    { return slices.Contains(a.token.Status.UsedBy, a.uid) }
func (a attempt) unfinished() bool { return slices.Contains(a.token.Status.Unfinished, a.key) }

// bound says whether the Cluster already has this key and UID, as its identity or as its candidate.
func (a attempt) bound() bool {
	id := a.cluster.Spec.Identity
	return id.Key == a.key && id.ClusterUID == a.uid || id.Candidate.Key == a.key && id.Candidate.ClusterUID == a.uid
}

// redundant says whether the cluster is enrolled and this token has nothing to add.
// A shared token changes nothing about an enrolled cluster, not even a label.
func (a attempt) redundant() bool { return a.bound() && (a.token.Shared() || a.token.UsedUp()) }

// identity returns the identity that the Cluster should have.
func (a attempt) identity() fleetv1.Identity {
	identity := a.cluster.Spec.Identity
	switch {
	case identity.Key == a.key && identity.ClusterUID == a.uid:
	case a.token.NeedsAcceptance():
		identity.Candidate = fleetv1.Candidate{Key: a.key, ClusterUID: a.uid, Token: a.token.Name}
	default:
		identity = fleetv1.Identity{Key: a.key, ClusterUID: a.uid}
	}
	return identity
}

// check returns the reason to refuse the attempt, or nil.
func (a attempt) check(now time.Time) error {
	switch {
	case a.name == "":
		return messaging.Errorf(messaging.CodeInvalid,
			"a shared join token needs the cluster's name; set clusterName, clusterNameSecret or clusterNameFromNode in the agent's chart")
	case !a.validName():
		return messaging.Errorf(messaging.CodeInvalid,
			"%.80q cannot name a cluster; use at most 63 lower-case letters, digits and hyphens, as in shop-12", a.name)
	case a.cluster.DeletionTimestamp != nil:
		return messaging.Errorf(messaging.CodeNameTaken, "Cluster %s is being deleted; join again once it has gone", a.name)
	case a.redundant():
		return nil
	case len(a.duplicates) > 0:
		return messaging.Errorf(messaging.CodeIdentityConflict,
			"%s has the key or the kube-system UID of Cluster %s. If its disk is a clone, install Kubernetes on it afresh; "+
				"if it is that cluster under a new name, first run 'pennant delete cluster %[2]s'", a.name, a.duplicates[0])
	}
	return cmp.Or(a.checkToken(now), a.checkName(), a.checkLabels())
}

func (a attempt) checkToken(now time.Time) error {
	refuse := func(code messaging.Code, format string, args ...any) error {
		return messaging.Errorf(code, "%s; %s", fmt.Sprintf(format, args...), newTokenHint(a.token))
	}
	token := a.token
	switch {
	case a.counted() && a.unfinished():
		return nil
	case a.counted() && a.cluster.Spec.Identity.Key == "":
		return messaging.Errorf(messaging.CodeTokenUsed,
			"the join token has already been used, and that enrolment was revoked; make another with 'pennant token create %s'", a.name)
	case token.UsedUp() && !token.Shared():
		return refuse(messaging.CodeTokenUsed, "the join token has already been used, and works only once")
	case token.UsedUp():
		return refuse(messaging.CodeTokenUsed, "the join token has had all %d of its uses, so %s cannot join", token.Spec.MaxUses, a.name)
	case !now.Before(token.Expiry()):
		return refuse(messaging.CodeTokenExpired, "the join token expired at %s", token.Expiry().UTC().Format(time.RFC3339))
	default:
		return nil
	}
}

// checkName does not trust a UID that comes with a shared token, because anyone who has seen a cluster's UID can send it.
func (a attempt) checkName() error {
	existing := a.cluster.Spec.Identity
	switch {
	case a.token.Shared() && existing != (fleetv1.Identity{}):
		return messaging.Errorf(messaging.CodeNameTaken, "the name %s has been enrolled, and a shared token never takes a name over; "+
			"join under another, or make a token for it with 'pennant token create %[1]s --replace'", a.name)
	case existing.ClusterUID != "" && existing.ClusterUID != a.uid && !a.token.Spec.Replace:
		return messaging.Errorf(messaging.CodeNameTaken, "the name %s belongs to another cluster; "+
			"join under another name, or if this one replaces it, make a token with 'pennant token create %[1]s --replace'", a.name)
	default:
		return nil
	}
}

// checkLabels stops a shared token for env=test from taking a Cluster that was made for env=prod, and with it the Secrets.
func (a attempt) checkLabels() error {
	for _, label := range slices.Sorted(maps.Keys(a.token.Spec.Labels)) {
		existing, set := a.cluster.Labels[label]
		if a.token.Shared() && set && existing != a.token.Spec.Labels[label] {
			return messaging.Errorf(messaging.CodeNameTaken, "Cluster %s is labelled %s=%s, and this shared token is for %[2]s=%[4]s; "+
				"correct the label, or use another token", a.name, label, existing, a.token.Spec.Labels[label])
		}
	}
	return nil
}

func newTokenHint(token *fleetv1.JoinToken) string {
	return "make another with 'pennant token create " + cmp.Or(token.Spec.ClusterName, "--max-uses N") + "'"
}
