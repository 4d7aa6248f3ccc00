package access

import (
	"context"
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

const (
	// policyName is that of the hub chart's admission policy, and of its binding.
	policyName = "pennant-hub-access"
	// forgeryRefused is part of what the policy says to a request in another's name.
	forgeryRefused = "spec.requester must be your own name"
	// policyDelay is how long an API server may take to enforce a new policy.
	policyDelay = 2 * time.Second
)

// checkPolicy returns nil if the API server has checked who made a request: the policy
// is older than the request, and it does refuse a forgery.
func checkPolicy(ctx context.Context, live client.Client, request *fleetv1.AccessRequest) (*denial, error) {
	missing := denyf(fleetv1.ReasonPolicyMissing, "The admission policy %s is not in force, so nothing proves who is asking; "+
		"an administrator must install the hub's chart again", policyName)
	for _, kind := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"} {
		part := &metav1.PartialObjectMetadata{}
		part.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(kind))
		err := live.Get(ctx, client.ObjectKey{Name: policyName}, part)
		if apierrors.IsNotFound(err) {
			return missing, nil
		}
		if err != nil {
			return nil, fmt.Errorf("reading the admission policy: %w", err)
		}
		if request.CreationTimestamp.Sub(part.CreationTimestamp.Time) < policyDelay {
			return denyf(fleetv1.ReasonPolicyMissing, "The request was made before the admission policy %s was in force, "+
				"so nothing proves who made it; make a new request", policyName), nil
		}
	}

	forgery := &fleetv1.AccessRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, GenerateName: "policy-check-"},
		Spec: fleetv1.AccessRequestSpec{
			Template: "none", Cluster: "none", Requester: "not-the-hub", Reason: "A dry run, to check the policy",
		},
	}
	err := live.Create(ctx, forgery, client.DryRunAll)
	switch {
	case err == nil:
		return missing, nil
	case strings.Contains(err.Error(), policyName) && strings.Contains(err.Error(), forgeryRefused):
		return nil, nil
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
		return denyf(fleetv1.ReasonPolicyMissing, "The hub cannot try the admission policy %s: %v", policyName, err), nil
	default:
		return nil, fmt.Errorf("trying the admission policy: %w", err)
	}
}
