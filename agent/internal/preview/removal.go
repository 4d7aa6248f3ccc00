package preview

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/agent/internal/controller/chart"
	"pennant.dev/pennant/agent/internal/controller/installation"
	"pennant.dev/pennant/agent/internal/controller/nats"
	"pennant.dev/pennant/agent/internal/controller/operator"
	"pennant.dev/pennant/agent/internal/helm"
	"pennant.dev/pennant/agent/internal/kube/deletion"
	"pennant.dev/pennant/agent/internal/watch"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/messaging"
)

// noteKept notes which of the objects that a release drops would stay in the cluster.
func (c *comparison) noteKept(ctx context.Context, before, after []*unstructured.Unstructured) error {
	wanted := byName(after)
	dropped := slices.DeleteFunc(slices.Clone(before), func(object *unstructured.Unstructured) bool {
		return wanted[nameOf(watch.RefTo(object))] != nil
	})
	pruner := deletion.Pruner{Client: c.client, Owns: func(metav1.Object) bool { return true }}
	result, err := pruner.Preview(ctx, dropped, deletion.Upgrade)
	c.note("would leave the App, and be kept", result.Kept)
	return err
}

// noteKeptResources notes which of the resources that an operator's new plan drops would stay in the cluster.
func (c *comparison) noteKeptResources(ctx context.Context, existing *agentv1.Operator, plan agentv1.OperatorPlan) error {
	next := existing.DeepCopy()
	next.Spec.OperatorPlan, next.Spec.Remove = plan, nil
	outcome, err := operator.Preview(ctx, c.client, c.installations, next)
	for _, resource := range existing.Spec.Resources {
		if slices.ContainsFunc(plan.Resources, func(wanted agentv1.Resource) bool { return wanted.Key() == resource.Key() }) {
			continue
		}
		for _, kept := range outcome.Kept {
			if kept.Namespace == "" {
				kept.Namespace = resource.Namespace // as the diff names a cluster-scoped resource
			}
			if nameOf(kept.Ref) == resource.Key() {
				c.note("would leave the App, and be kept", []deletion.Kept{kept})
			}
		}
	}
	return err
}

// removal notes what removing the App would do to each of its objects.
func (c *comparison) removal(ctx context.Context, terms *messaging.RemovalProposal) (err error) {
	c.existing, err = installation.Find(ctx, c.installations.AgentClient, c.installations.Namespace, c.app)
	if c.existing == nil {
		return err
	}
	assigned := c.existing.Assigned()
	assigned.Remove = &agentv1.Removal{DeleteData: terms.DeleteData}
	ctx = c.installations.Impersonate(ctx, assigned.Grant)
	var copies []messaging.Secret
	if err := c.read(ctx, assigned.Secrets, &copies); err != nil {
		return err
	}
	for _, secret := range copies {
		c.notes["Secret/"+assigned.TargetNamespace+"/"+secret.Name] = wouldBeDeleted
	}

	switch existing := c.existing.(type) {
	case *agentv1.NATS:
		result, err := nats.PreviewRemoval(ctx, c.client, existing, terms.DeleteData)
		c.noteRemoval(result)
		return err
	case *agentv1.Operator:
		return c.operatorRemoval(ctx, existing, terms.Listed)
	case *agentv1.Chart:
		return c.releaseRemoval(ctx, &existing.Spec)
	}
	return nil
}

func (c *comparison) operatorRemoval(ctx context.Context, existing *agentv1.Operator, listed map[string]*bool) error {
	keep := map[string]bool{}
	maps.Copy(keep, existing.Spec.Keep)
	for key, value := range listed {
		delete(keep, key)
		if value != nil {
			keep[key] = *value
		}
	}
	spec := &existing.Spec
	spec.Keep = keep
	if spec.Release != nil {
		release := &agentv1.ChartSpec{Assignment: spec.Assignment, Release: *spec.Release}
		release.TargetNamespace = spec.OperatorNamespace
		if err := c.releaseRemoval(ctx, release); err != nil {
			return err
		}
	}
	outcome, err := operator.Preview(ctx, c.client, c.installations, existing)
	c.noteRemoval(outcome.Result)
	c.note("would block the removal", outcome.Blocking)
	return err
}

func (c *comparison) releaseRemoval(ctx context.Context, spec *agentv1.ChartSpec) error {
	cluster, err := helm.NewCluster(helm.ReadOnly(c.config), c.installations.Workers, c.installations.Memory)
	if err != nil {
		return err
	}
	result, err := chart.PreviewRemoval(ctx, cluster, spec)
	c.noteRemoval(result)
	return err
}

const wouldBeDeleted = "would be deleted"

func (c *comparison) noteRemoval(result deletion.Result) {
	c.deleted = append(c.deleted, result.Going...)
	for _, ref := range result.Going {
		c.notes[nameOf(ref)] = wouldBeDeleted
	}
	c.note("would be kept", result.Kept)
}

func (c *comparison) note(what string, objects []deletion.Kept) {
	for _, object := range objects {
		c.notes[nameOf(object.Ref)] = fmt.Sprintf("%s: %s", what, object.Reason)
	}
}
