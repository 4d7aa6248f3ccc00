package dispatch

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/hub/internal/render"
)

// SecretChanged renders anew the content that copies a Secret, or that lacked it.
func (f *Fleet) SecretChanged(ctx context.Context, secret client.ObjectKey) {
	var apps []agentv1.AppReference
	f.mu.RLock()
	for app, t := range f.targets {
		if app.Namespace == secret.Namespace && t.mayCopy(secret.Name) {
			apps = append(apps, app)
		}
	}
	f.mu.RUnlock()
	for _, app := range apps {
		for _, m := range f.everyMember() {
			if m.forgetContent(app, secret.Name) && f.replan(ctx, m, app, nil) {
				f.Nudge(m.name)
			}
		}
	}
}

func (t *target) mayCopy(name string) bool {
	for _, r := range t.revisions {
		if slices.ContainsFunc(r.secrets, func(copied render.SecretCopy) bool { return copied.MayRead(name) }) {
			return true
		}
	}
	return false
}

// forgetContent drops what is remembered of an App's content, if rendering it read a Secret.
func (m *member) forgetContent(app agentv1.AppReference, secret string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.slots[app]
	if s == nil || !slices.Contains(s.content.secretsRead, secret) {
		return false
	}
	s.content.recipe = recipe{}
	return true
}
