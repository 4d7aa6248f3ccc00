package access

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/content/expression"
	"pennant.dev/pennant/hub/internal/content/placement"
	"pennant.dev/pennant/hub/internal/grant"
	"pennant.dev/pennant/messaging"
)

const (
	fallbackDuration    = time.Hour
	fallbackMaxDuration = 24 * time.Hour
)

// denial is why access is not given.
type denial struct{ reason, message string }

func denyf(reason, format string, args ...any) *denial {
	return &denial{reason, messaging.Truncate(fmt.Sprintf(format, args...))}
}

// template is an AccessTemplate that has been checked. It never changes.
type template struct {
	*fleetv1.AccessTemplate
	selector *placement.Selector
	// scope is what the template's namespace may reach.
	scope *grant.Scope
	// invalid says why the template grants nothing on any cluster, or is nil.
	invalid *denial
}

func compile(stored *fleetv1.AccessTemplate, scope *grant.Scope) *template {
	t := &template{AccessTemplate: stored, scope: scope}
	var err error
	t.selector, err = placement.Compile("spec.clusters", stored.Spec.Clusters)
	if err == nil {
		err = t.check()
	}
	refusal := scope.Check(stored.Spec.Target.Namespace)
	switch {
	case refusal != nil:
		t.invalid = denyf(fleetv1.ReasonNotGranted,
			"AccessTemplate %s, of namespace %s, grants nothing. %v", stored.Name, stored.Namespace, refusal)
	case err != nil:
		t.invalid = denyf(fleetv1.ReasonInvalidSpec, "AccessTemplate %s grants nothing: %v", stored.Name, err)
	}
	return t
}

func (t *template) check() error {
	clone, _ := json.Marshal(t.Spec.Clone) // it was decoded from JSON
	switch {
	case t.maxDuration() < time.Second:
		return fmt.Errorf("spec.maxDuration is %s, and must be at least 1s", t.maxDuration())
	case t.defaultDuration() < time.Second:
		return fmt.Errorf("spec.defaultDuration is %s, and must be at least 1s", t.defaultDuration())
	case t.defaultDuration() > t.maxDuration():
		return fmt.Errorf("spec.defaultDuration is %s, and must not be more than spec.maxDuration, %s",
			t.defaultDuration(), t.maxDuration())
	case len(clone) > messaging.MaxCloneSize:
		return fmt.Errorf("spec.clone takes %d bytes, and the limit is %d", len(clone), messaging.MaxCloneSize)
	case len(t.Spec.AllowedGroups) == 0:
		return errors.New("spec.allowedGroups is empty; name a group, as 'kubectl auth whoami' shows them")
	}
	if i := slices.IndexFunc(t.Spec.AllowedGroups, malformed); i >= 0 {
		return fmt.Errorf("spec.allowedGroups[%d] is %q; give a group's exact name, with no wildcard and no space around it",
			i, t.Spec.AllowedGroups[i])
	}
	return nil
}

// checkClone returns nil unless a clone lacks something to run. Unlike an invalid template, that denies new requests and revokes none.
func (t *template) checkClone() *denial {
	if t.Spec.Mode != agentv1.AccessClone {
		return nil
	}
	if err := t.Spec.Clone.Validate(); err != nil {
		return denyf(fleetv1.ReasonInvalidSpec, "AccessTemplate %s grants nothing: %v", t.Name, err)
	}
	return nil
}

func malformed(group string) bool {
	return group == "" || group != strings.TrimSpace(group) ||
		strings.ContainsFunc(group, func(r rune) bool { return r == '*' || !unicode.IsPrint(r) })
}

func (t *template) maxDuration() time.Duration { return t.Spec.MaxDuration.Or(fallbackMaxDuration) }

func (t *template) defaultDuration() time.Duration {
	return t.Spec.DefaultDuration.Or(min(fallbackDuration, t.maxDuration()))
}

// duration is how long a request gets.
func (t *template) duration(request *fleetv1.AccessRequest) time.Duration {
	return min(request.Spec.Duration.Or(t.defaultDuration()), t.maxDuration())
}

// checkCluster returns nil if the template may be used on a cluster.
func (t *template) checkCluster(cluster *fleetv1.Cluster) *denial {
	if t.invalid != nil {
		return t.invalid
	}
	picked, err := t.selector.Matches(expression.Of(cluster, cluster.Status.Facts))
	switch {
	case err != nil:
		return denyf(fleetv1.ReasonSelectorFailed, "AccessTemplate %s cannot tell whether it selects %s: %v", t.Name, cluster.Name, err)
	case !picked:
		return &denial{fleetv1.ReasonClusterNotSelected, "AccessTemplate " + t.Name + " does not select cluster " + cluster.Name}
	}
	if _, err := t.grantOn(cluster); err != nil {
		return denyf(fleetv1.ReasonNotGranted,
			"No ClusterGrant lets AccessTemplate %s reach namespace %s of cluster %s; have an administrator widen that of namespace %s",
			t.Name, t.Spec.Target.Namespace, cluster.Name, t.Namespace)
	}
	return nil
}

// grantOn returns the grant that confines a team's template on a cluster. It is nil in an admin namespace.
func (t *template) grantOn(cluster *fleetv1.Cluster) (*agentv1.Grant, error) {
	if t.scope.Admin() {
		return nil, nil
	}
	return t.scope.GrantFor(expression.Of(cluster, cluster.Status.Facts), t.Spec.Target.Namespace)
}

// checkRequester returns nil if the requester is a person in an allowed group.
func (t *template) checkRequester(request *fleetv1.AccessRequestSpec) *denial {
	switch {
	case strings.HasPrefix(request.Requester, "system:"):
		return denyf(fleetv1.ReasonNotAllowed, "Access is for people, and %s is a system user", request.Requester)
	case !slices.ContainsFunc(request.Groups, func(group string) bool { return slices.Contains(t.Spec.AllowedGroups, group) }):
		return denyf(fleetv1.ReasonNotAllowed, "The request of %s names none of the groups that AccessTemplate %s allows: %s",
			request.Requester, t.Name, strings.Join(t.Spec.AllowedGroups, ", "))
	}
	return nil
}

func (t *template) granted() fleetv1.GrantedAccess {
	return fleetv1.GrantedAccess{TemplateUID: string(t.UID), Target: t.Spec.Target, Mode: t.Spec.Mode, KubectlAccess: t.Spec.KubectlAccess}
}
