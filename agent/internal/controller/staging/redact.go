package staging

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/messaging"
	"pennant.dev/pennant/messaging/imageref"
	"pennant.dev/pennant/messaging/redact"
)

// redactorFor returns a function that hides the values and copied Secrets of some content, and the Secrets among its objects.
func redactorFor(content *messaging.Content, objects []*unstructured.Unstructured, result *rendered) func(string) string {
	secrets := &redact.Redactor{}
	var encoded json.RawMessage
	if content.Chart != nil {
		encoded = content.Chart.Values
	} else if content.Operator != nil {
		encoded = content.Operator.Values
	}
	var values map[string]any
	if json.Unmarshal(encoded, &values) == nil { // there may be none
		secrets.AddValues(values)
	}
	for _, secret := range content.Secrets {
		for _, data := range secret.Data {
			secrets.AddValues(string(data))
		}
	}
	for _, object := range objects {
		secrets.AddSecret(object)
	}

	public := []string{result.namespace}
	for _, workload := range result.needs.Workloads {
		for image := range workload.Images {
			if imageref.Shown(image) == image {
				public = append(public, image)
			} else {
				secrets.AddValues(image)
			}
		}
	}
	return new(redact.Cache).Redact(func() (*redact.Redactor, error) { return secrets, nil }, public...)
}
