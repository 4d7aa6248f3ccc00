package input

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"pennant.dev/pennant/messaging/window"
)

// checkCluster refuses mistakes in a Cluster that the API server would store without complaint.
func (o Object) checkCluster() error {
	var errs []error
	for _, field := range []string{"metadata.labels", "spec.values"} {
		for _, found := range o.document.Ambiguities(o.prefix + field) {
			name := strings.TrimPrefix(found.Path, o.prefix)
			advice := "a number, and changes it; if you mean a number, write it in its shortest form"
			if found.IsBool {
				advice = "true or false; if you mean one of those, write it out"
			}
			if found.IsKey {
				name = "the key " + name
			}
			errs = append(errs, fmt.Errorf("%s: line %d: %.200s needs quotes to stay text, since YAML reads it as %s",
				o.file, found.Line, name, advice))
		}
	}
	zone, _, _ := unstructured.NestedString(o.Object, "spec", "timeZone") // checkFields reports another type
	if _, err := window.Zone(zone); err != nil {
		errs = append(errs, o.Errorf("spec.timeZone", "spec.%w", err))
	}
	return errors.Join(errs...)
}
