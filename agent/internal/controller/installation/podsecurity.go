package installation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pennant.dev/pennant/agent/internal/kube/impersonate"
	"pennant.dev/pennant/agent/internal/kube/podsecurity"
	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// SetPodSecurity gives a namespace that is about to be created the level of the context's grant, if there is one.
func SetPodSecurity(ctx context.Context, namespace *corev1.Namespace) {
	if actor := impersonate.From(ctx); actor != nil {
		podsecurity.Set(namespace, actor.Grant.PodSecurityLevel())
	}
}

// EnsurePodSecurity gives one of an App's own namespaces the level of the context's grant, or returns a blocker if the
// namespace enforces less and the agent must not change it. With installed, the App's content is there already.
func (m *Manager) EnsurePodSecurity(ctx context.Context, name string, installed bool) (*Blocker, error) {
	actor, namespace := impersonate.From(ctx), &corev1.Namespace{}
	if actor == nil {
		return nil, nil
	}
	if err := m.AgentClient.Get(ctx, client.ObjectKey{Name: name}, namespace); err != nil {
		return nil, fmt.Errorf("reading namespace %s: %w", name, err)
	}
	refusal, err := m.enforce(ctx, m.AgentClient, namespace, actor.Grant, installed)
	if refusal == "" {
		return nil, err
	}
	return &Blocker{Status: metav1.ConditionFalse, Reason: agentv1.ReasonForbidden, Message: refusal, RecheckIn: pollInterval}, nil
}

// podSecurityCheck returns the check for one reconcile's writes under a grant. A chart may put objects in any granted namespace,
// so each is checked at its first write, apart from the exempt ones.
func (m *Manager) podSecurityCheck(grant *agentv1.Grant, exempt ...string) impersonate.WriteCheck {
	var passed sync.Map
	return func(ctx context.Context, name string, dryRun bool) (refusal string, err error) {
		if _, known := passed.Load(name); known || slices.Contains(exempt, name) {
			return "", nil
		}
		namespace, writer := &corev1.Namespace{}, m.AgentClient
		if err := m.AgentClient.Get(ctx, client.ObjectKey{Name: name}, namespace); err != nil {
			return "", client.IgnoreNotFound(err) // the write itself reports a missing namespace
		}
		if podsecurity.Enforced(namespace).AtLeast(grant.PodSecurityLevel()) {
			passed.Store(name, nil)
			return "", nil
		}
		if dryRun {
			writer = client.NewDryRunClient(writer)
		}
		return m.enforce(ctx, writer, namespace, grant, false)
	}
}

// enforce labels a namespace if the agent may. It returns why the namespace cannot be used, or "".
func (m *Manager) enforce(
	ctx context.Context, writer client.Writer, namespace *corev1.Namespace, grant *agentv1.Grant, installed bool,
) (refusal string, err error) {
	level := grant.PodSecurityLevel()
	obstacle := "the agent does not manage its label"
	switch action := podsecurity.Decide(namespace, grant, installed, FieldManager); action {
	case podsecurity.Use:
		return "", nil
	case podsecurity.Label, podsecurity.LabelIfPodsComply:
		if obstacle, err = m.obstacleToLabel(ctx, namespace, level, action); err != nil {
			return "", err
		}
	case podsecurity.Refuse:
	}
	switch {
	case obstacle == "":
		return "", label(ctx, writer, namespace, level)
	case podsecurity.Enforced(namespace).AtLeast(level):
		return "", nil
	}
	return fmt.Sprintf("Namespace %s does not enforce the Pod Security level %s, which the App's ClusterGrant requires, and %s; "+
		"have an administrator label the namespace %s=%[2]s, or set the grant's podSecurity",
		namespace.Name, level, obstacle, podsecurity.LabelEnforce), nil
}

// obstacleToLabel says why a namespace must keep the level that it has, or returns "".
func (m *Manager) obstacleToLabel(
	ctx context.Context, namespace *corev1.Namespace, level agentv1.PodSecurityLevel, action podsecurity.Action,
) (string, error) {
	all, err := List(ctx, m.AgentClient, m.Namespace)
	if err != nil {
		return "", err
	}
	for _, other := range all {
		if spec := other.Assigned(); spec.Grant.PodSecurityLevel() != level && slices.Contains(ownNamespaces(other), namespace.Name) {
			return fmt.Sprintf("App %s uses it with another level", spec.App), nil
		}
	}
	// In answer to a dry run, the API server warns of the pods that violate the new level.
	var warnings []string
	err = label(context.WithValue(ctx, warningsKey{}, &warnings), client.NewDryRunClient(m.AgentClient), namespace, level)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return fmt.Sprintf("the cluster refuses the label (%v)", err), nil
	}
	first := slices.IndexFunc(warnings, func(warning string) bool { return strings.Contains(warning, "PodSecurity") })
	if first < 0 || action != podsecurity.LabelIfPodsComply {
		return "", err
	}
	example := warnings[min(first+1, len(warnings)-1)]
	return fmt.Sprintf("it has pods that could not be replaced under that level (%.120s)", example), nil
}

func label(ctx context.Context, writer client.Writer, namespace *corev1.Namespace, level agentv1.PodSecurityLevel) error {
	labelled := namespace.DeepCopy()
	podsecurity.Set(labelled, level)
	if err := writer.Patch(ctx, labelled, client.MergeFromWithOptions(namespace, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("labelling namespace %s: %w", namespace.Name, err)
	}
	return nil
}

// ownNamespaces returns the namespaces that the agent creates for an installation.
func ownNamespaces(installation agentv1.Installation) []string {
	namespaces := []string{installation.Assigned().TargetNamespace}
	if operator, ok := installation.(*agentv1.Operator); ok {
		namespaces = append(namespaces, operator.Spec.OperatorNamespace)
	}
	return namespaces
}

type warningsKey struct{}

// warningHandler adds the API server's warnings to the list in a call's context, and logs those of other calls.
type warningHandler struct{}

func (warningHandler) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, message string) {
	if warnings, ok := ctx.Value(warningsKey{}).(*[]string); ok {
		*warnings = append(*warnings, message)
		return
	}
	log.FromContext(ctx).Info("The API server sent a warning", "warning", message)
}
