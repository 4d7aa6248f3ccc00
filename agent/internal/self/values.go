package self

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// siteKey is where, under global, a revision from the hub keeps the site's values.
// They thus need no object of their own, and go back when the revision does.
const siteKey = "pennantSite"

// Values lays an App's values over the site's own, such as its token and its proxy.
// Those are what the release was last given at the site, less the image's version.
// current are the values of the running revision, and fromHub says who made it.
func Values(app []byte, current map[string]any, fromHub bool) ([]byte, error) {
	site := merge(nil, current)
	if fromHub {
		kept, _, _ := unstructured.NestedFieldNoCopy(current, "global", siteKey)
		site, _ = kept.(map[string]any)
	}
	for _, path := range [][]string{{"global", siteKey}, {"image", "tag"}, {"image", "digest"}} {
		unstructured.RemoveNestedField(site, path...)
	}

	var wanted map[string]any
	decoder := json.NewDecoder(bytes.NewReader(app))
	decoder.UseNumber()
	if len(app) > 0 && decoder.Decode(&wanted) != nil {
		return nil, errors.New("the values are not a JSON object")
	}
	return json.Marshal(merge(merge(site, wanted), map[string]any{"global": map[string]any{siteKey: site}}))
}

// merge changes neither map. A null survives, since it takes away a default of the chart's.
func merge(base, over map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, base)
	for key, value := range over {
		if inner, isMap := value.(map[string]any); isMap {
			beneath, _ := merged[key].(map[string]any)
			value = merge(beneath, inner)
		}
		merged[key] = value
	}
	return merged
}
