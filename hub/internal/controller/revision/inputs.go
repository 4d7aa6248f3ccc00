package revision

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/fault"
	"pennant.dev/pennant/hub/internal/source/remote"
	"pennant.dev/pennant/messaging/blob"
)

const (
	// inputsIndex finds Apps by the Secrets and ConfigMaps they read, as kind/name.
	inputsIndex   = "revision.inputs"
	kindSecret    = "Secret"
	kindConfigMap = "ConfigMap"
)

// login is how a source is reached. A change to it is worth a new try.
type login struct {
	credentials remote.Credentials
	plainHTTP   bool
	addresses   remote.AddressPolicy
}

// fetchContext is what all of an App's fetches need.
type fetchContext struct {
	login
	// problem says why there is no login, which matters only if a fetch is needed.
	problem error
	store   blob.Store
}

func (a fetchContext) request(reference source.Reference) source.Request {
	return source.Request{Reference: reference, Credentials: a.credentials, PlainHTTP: a.plainHTTP, Addresses: a.addresses, Store: a.store}
}

func (r *reconciler) fetchContextOf(ctx context.Context, app *fleetv1.App) (fetchContext, error) {
	found := fetchContext{store: r.Blobs(app.Namespace)}
	found.addresses = r.Grants.ScopeOf(app.Namespace).Addresses()
	if git := gitOf(&app.Spec.Content); git != nil {
		found.plainHTTP = git.PlainHTTP
	} else if chart := app.Spec.HelmChart(); chart != nil {
		found.plainHTTP = chart.PlainHTTP
	}
	reference := secretOf(&app.Spec.Content)
	if reference == nil {
		return found, nil
	}
	var secret corev1.Secret
	exists, err := r.read(ctx, app.Namespace, reference.Name, &secret)
	if exists {
		found.credentials, found.problem = remote.FromSecret(&secret)
	} else {
		found.problem = fault.FetchFailed("there is no Secret %s in namespace %s; create it, or correct secretRef",
			reference.Name, app.Namespace)
	}
	return found, err
}

func secretOf(content *fleetv1.Content) *fleetv1.SecretReference {
	if git := gitOf(content); git != nil {
		return git.SecretRef
	}
	if chart := content.HelmChart(); chart != nil {
		return chart.SecretRef
	}
	return nil
}

// read trusts the cache only for what it has: an object applied together with its
// App may not have reached it yet.
func (r *reconciler) read(ctx context.Context, namespace, name string, object client.Object) (exists bool, err error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return false, nil
	}
	key := client.ObjectKey{Namespace: namespace, Name: name}
	if err = r.client.Get(ctx, key, object); apierrors.IsNotFound(err) {
		err = r.live.Get(ctx, key, object)
	}
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading %s: %w", name, err)
	}
	return err == nil, nil
}

func inputsOf(object client.Object) []string {
	content := &object.(*fleetv1.App).Spec.Content
	var inputs []string
	if secret := secretOf(content); secret != nil {
		inputs = append(inputs, kindSecret+"/"+secret.Name)
	}
	if chart := content.HelmChart(); chart != nil {
		for _, values := range chart.ValuesFrom {
			inputs = append(inputs, values.Kind+"/"+values.Name)
		}
	}
	return inputs
}

func (r *reconciler) readersOf(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, input client.Object) []reconcile.Request {
		var apps fleetv1.AppList
		if err := r.client.List(ctx, &apps, client.InNamespace(input.GetNamespace()),
			client.MatchingFields{inputsIndex: kind + "/" + input.GetName()}); err != nil {
			log.FromContext(ctx).Error(err, "Finding the Apps that read an object failed", "kind", kind, "name", input.GetName())
		}
		requests := make([]reconcile.Request, len(apps.Items))
		for i := range apps.Items {
			requests[i].NamespacedName = client.ObjectKeyFromObject(&apps.Items[i])
		}
		return requests
	})
}
