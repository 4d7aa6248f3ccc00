// Package placement decides which clusters a selector picks.
package placement

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/content/expression"
)

// Selector is a compiled ClusterSelector.
type Selector struct {
	path      string
	names     sets.Set[string]
	labels    labels.Selector
	predicate *expression.Predicate
}

// Compile checks a selector. Errors name its fields below path.
func Compile(path string, spec fleetv1.ClusterSelector) (*Selector, error) {
	if !spec.All && len(spec.Names)+len(spec.MatchLabels)+len(spec.MatchExpressions)+len(spec.Expression) == 0 {
		return nil, fmt.Errorf("%s is empty; write all: true to pick every cluster", path)
	}
	selector := &Selector{path: path, names: sets.New(spec.Names...)}

	// Turn matchLabels into sorted expressions, so that the same selector always gives the same error.
	var requirements []metav1.LabelSelectorRequirement
	for _, key := range sets.List(sets.KeySet(spec.MatchLabels)) {
		requirements = append(requirements,
			metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{spec.MatchLabels[key]}})
	}
	requirements = append(requirements, spec.MatchExpressions...)
	var err error
	selector.labels, err = metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: requirements})
	if err != nil {
		return nil, fmt.Errorf("%s has a label term that cannot be read: %w", path, err)
	}
	if spec.Expression != "" {
		if selector.predicate, err = expression.CompilePredicate(spec.Expression); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return selector, nil
}

// Matches says whether a cluster meets every term. An error means that the answer is unknown,
// and the caller must leave that cluster as it is.
func (s *Selector) Matches(cluster *expression.Cluster) (bool, error) {
	if s.names.Len() > 0 && !s.names.Has(cluster.Name) || !s.labels.Matches(labels.Set(cluster.Labels)) {
		return false, nil
	}
	if s.predicate == nil {
		return true, nil
	}
	holds, err := s.predicate.Holds(cluster)
	if err != nil {
		return false, fmt.Errorf("%s: %w", s.path, err)
	}
	return holds, nil
}

// NeedsFacts says whether the selector cannot judge a cluster by its name, labels and values alone.
func (s *Selector) NeedsFacts(cluster *expression.Cluster) bool {
	withoutFacts := *cluster
	withoutFacts.Facts = nil
	_, err := s.Matches(&withoutFacts)
	return err != nil
}
