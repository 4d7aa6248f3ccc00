package state

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/hub/internal/content/render"
)

// SecretChanged renders again the content that copies a Secret, or that failed for want of it.
func (s *Store) SecretChanged(ctx context.Context, secret client.ObjectKey) {
	var apps []agentv1.AppReference
	s.mu.RLock()
	for ref, app := range s.apps {
		if ref.Namespace == secret.Namespace && app.mayCopy(secret.Name) {
			apps = append(apps, ref)
		}
	}
	s.mu.RUnlock()
	if len(apps) == 0 {
		return
	}
	for _, c := range s.allClusters() {
		c.mu.Lock()
		for _, ref := range apps {
			if a := c.apps[ref]; a != nil && a.forgetContent(secret.Name) {
				c.stale = append(c.stale, ref)
			}
		}
		if len(c.stale) > 0 {
			s.decideAndNudge(ctx, c)
		}
		c.mu.Unlock()
	}
}

func (app *compiledApp) mayCopy(secret string) bool {
	for _, revision := range app.revisions {
		if slices.ContainsFunc(revision.secrets, func(copied render.SecretCopy) bool { return copied.MayRead(secret) }) {
			return true
		}
	}
	return false
}

// forgetContent drops the cached content whose rendering looked for a Secret, and says whether there was any.
func (a *appState) forgetContent(secret string) bool {
	a.secretChanges++
	cached := len(a.contents)
	a.contents = slices.DeleteFunc(a.contents, func(c content) bool { return slices.Contains(c.secretNames, secret) })
	return len(a.contents) < cached
}
