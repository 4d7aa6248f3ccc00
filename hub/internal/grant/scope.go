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
	"pennant.dev/pennant/hub/internal/content/expression"
	"pennant.dev/pennant/hub/internal/content/placement"
	"pennant.dev/pennant/hub/internal/source/remote"
	"pennant.dev/pennant/messaging"
)

// ErrNotGranted is wrapped by every error that says what a scope does not allow.
var ErrNotGranted = errors.New("not granted")

type notGrantedError string

func (e notGrantedError) Error() string { return string(e) }
func (notGrantedError) Unwrap() error   { return ErrNotGranted }

func notGranted(format string, args ...any) error {
	return notGrantedError(fmt.Sprintf(format, args...))
}

// Scope is what one namespace may do. It is immutable: a change of grants makes a new Scope,
// so callers compare pointers to learn whether their results are still valid.
type Scope struct {
	namespace string
	admin     bool
	// grants are in order of name.
	grants []*compiledGrant
	// unbound is set if the hub may not read the namespace, and says what to do. No grant is then in force.
	unbound string
}

// AdminScope is the scope of every admin namespace.
var AdminScope = &Scope{admin: true}

// emptyScope is the scope of every namespace that is neither an admin namespace nor in a grant.
var emptyScope = &Scope{}

// compiledGrant is a ClusterGrant's spec, ready for use.
type compiledGrant struct {
	name     string
	spec     fleetv1.ClusterGrantSpec
	clusters *placement.Selector
	invalid  error
}

func compile(stored *fleetv1.ClusterGrant) *compiledGrant {
	c := &compiledGrant{name: stored.Name, spec: *stored.Spec.DeepCopy()}
	c.clusters, c.invalid = placement.Compile("spec.clusters", c.spec.Clusters)
	if err := remote.ValidatePrivateSources(c.spec.PrivateSources); err != nil {
		c.invalid = fmt.Errorf("spec.privateSources: %w", err)
	}
	return c
}

func (c *compiledGrant) permits(targets []string) bool {
	return !slices.ContainsFunc(targets, func(target string) bool { return !c.spec.Permits(target) })
}

// covers says whether the grant selects a cluster. An error in the selector counts as no.
func (c *compiledGrant) covers(cluster *expression.Cluster) bool {
	matches, _ := c.clusters.Matches(cluster)
	return matches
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
		return notGranted("This namespace may not use any cluster; have an administrator name it in a ClusterGrant " +
			"('pennant get grants -o wide' says if one is at fault), or in the hub chart's adminNamespaces")
	case s.unbound != "":
		return notGranted("%s", s.unbound)
	}
	granted := sets.New[string]()
	for _, grant := range s.grants {
		if grant.permits(targets) {
			return nil
		}
		granted.Insert(grant.spec.TargetNamespaces...)
	}
	return notGranted("No ClusterGrant gives the hub's namespace %s the target namespace %s; use one of its targetNamespaces: %s",
		s.namespace, strings.Join(targets, " and "), strings.Join(sets.List(granted), ", "))
}

// GrantFor returns the grant under which the namespace may use these target namespaces
// on a cluster: the first by name. An admin namespace needs none, and gets nil.
func (s *Scope) GrantFor(cluster *expression.Cluster, targets ...string) (*agentv1.Grant, error) {
	if err := s.Check(targets...); err != nil || s.admin {
		return nil, err
	}
	for _, grant := range s.grants {
		if grant.permits(targets) && grant.covers(cluster) {
			return &grant.spec.Grant, nil
		}
	}
	return nil, notGranted("No ClusterGrant lets namespace %s deploy to namespace %s on this cluster, "+
		"so whatever runs there is left as it is; have an administrator widen the grant, or leave the cluster out of spec.clusters",
		s.namespace, strings.Join(targets, " and "))
}

// SetGrant sets the grant in a cluster's content, for the agent to enforce.
func (s *Scope) SetGrant(content *messaging.Content, cluster *expression.Cluster) (err error) {
	targets := []string{content.TargetNamespace}
	if content.Operator != nil {
		targets = append(targets, content.Operator.OperatorNamespace)
	}
	content.Grant, err = s.GrantFor(cluster, slices.Compact(targets)...)
	return err
}
