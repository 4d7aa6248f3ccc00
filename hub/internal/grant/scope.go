// Package grant knows what each namespace of the hub may do in the fleet:
// everything, what its ClusterGrants allow, or nothing.
package grant

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/expression"
	"pennant.dev/pennant/hub/internal/placement"
	"pennant.dev/pennant/hub/internal/source/remote"
	"pennant.dev/pennant/messaging"
)

// ErrNotGranted is in every refusal.
var ErrNotGranted = errors.New("not granted")

type refusalError string

func (e refusalError) Error() string { return string(e) }
func (refusalError) Unwrap() error   { return ErrNotGranted }

func refuse(format string, args ...any) error { return refusalError(fmt.Sprintf(format, args...)) }

// Scope is what one namespace may do. It never changes, so what was worked out
// from it stands for as long as the pointer does.
type Scope struct {
	namespace string
	admin     bool
	// grants are in order of name.
	grants []*compiled
	// obstacle says why none of them is in force.
	obstacle string
}

// Everything is the scope of every admin namespace.
var Everything = &Scope{admin: true}

// nothing is the scope of every namespace that nobody has named.
var nothing = &Scope{}

// compiled is a ClusterGrant's spec, ready for use.
type compiled struct {
	name     string
	spec     fleetv1.ClusterGrantSpec
	clusters *placement.Selector
	invalid  error
}

func compile(stored *fleetv1.ClusterGrant) *compiled {
	c := &compiled{name: stored.Name, spec: *stored.Spec.DeepCopy()}
	c.clusters, c.invalid = placement.Compile("spec.clusters", c.spec.Clusters)
	if err := remote.ValidatePrivateSources(c.spec.PrivateSources); err != nil {
		c.invalid = fmt.Errorf("spec.privateSources: %w", err)
	}
	return c
}

func (c *compiled) permits(targets []string) bool {
	return !slices.ContainsFunc(targets, func(target string) bool { return !c.spec.Permits(target) })
}

// covers is false of a cluster on which the selector fails.
func (c *compiled) covers(cluster *expression.Cluster) bool {
	picked, _ := c.clusters.Picks(cluster)
	return picked
}

// Admin says whether the namespace may do anything, anywhere.
func (s *Scope) Admin() bool { return s.admin }

// Addresses returns the policy under which the hub fetches the sources of the namespace's Apps.
func (s *Scope) Addresses() remote.AddressPolicy {
	if s.admin {
		return remote.AddressPolicy{}
	}
	var privateSources []string
	for _, grant := range s.grants {
		privateSources = append(privateSources, grant.spec.PrivateSources...)
	}
	return remote.TeamPolicy(privateSources...)
}

// Check says why the namespace may not use these target namespaces together on any cluster, or is nil.
func (s *Scope) Check(targets ...string) error {
	switch {
	case s.admin:
		return nil
	case len(s.grants) == 0:
		return refuse("This namespace may not use any cluster; have an administrator name it in a ClusterGrant " +
			"('pennant get grants -o wide' says if one is at fault), or in the hub chart's adminNamespaces")
	case s.obstacle != "":
		return refuse("%s", s.obstacle)
	}
	granted := sets.New[string]()
	for _, grant := range s.grants {
		if grant.permits(targets) {
			return nil
		}
		granted.Insert(grant.spec.TargetNamespaces...)
	}
	return refuse("No ClusterGrant gives the hub's namespace %s the target namespace %s; use one of its targetNamespaces: %s",
		s.namespace, strings.Join(targets, " and "), strings.Join(sets.List(granted), ", "))
}

// On returns the grant under which the namespace may use these target namespaces
// on a cluster: the first by name. An admin namespace needs none, and gets nil.
func (s *Scope) On(cluster *expression.Cluster, targets ...string) (*agentv1.Grant, error) {
	if err := s.Check(targets...); err != nil || s.admin {
		return nil, err
	}
	for _, grant := range s.grants {
		if grant.permits(targets) && grant.covers(cluster) {
			return &grant.spec.Grant, nil
		}
	}
	return nil, refuse("No ClusterGrant lets namespace %s deploy to namespace %s on this cluster, so whatever runs there is left as it is; "+
		"have an administrator widen the grant, or leave the cluster out of spec.clusters", s.namespace, strings.Join(targets, " and "))
}

// Confine puts in a cluster's content the grant that its agent must hold it to.
func (s *Scope) Confine(content *messaging.Content, cluster *expression.Cluster) (err error) {
	targets := []string{content.TargetNamespace}
	if content.Operator != nil {
		targets = append(targets, content.Operator.OperatorNamespace)
	}
	content.Grant, err = s.On(cluster, slices.Compact(targets)...)
	return err
}
