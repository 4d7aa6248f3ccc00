package self

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// siteKey is the key under global at which a revision from the hub stores the site's values. Storing
// them in the revision means that they need no object of their own, and that a rollback restores them.
const siteKey = "pennantSite"

// Values merges an App's values over the site's values, such as its token and proxy. The site's values
// are those of the last install or upgrade made at the site, without the image's tag and digest.
//
// current holds the values of the running revision, and fromHub says whether the hub made that revision.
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

// merge returns base with over merged into it, and changes neither map. It keeps nulls, because a null removes a chart's default.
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
