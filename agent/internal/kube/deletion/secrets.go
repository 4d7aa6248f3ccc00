package deletion

import (
	"k8s.io/apimachinery/pkg/util/sets"
)

// keepSecretsOfData keeps the release's Secrets in each namespace where data is kept.
// A chart may have generated a password or a key there, without which the data cannot be read.
func keepSecretsOfData(steps []step) {
	namespaces := sets.New[string]()
	for _, s := range steps {
		for _, data := range s.left {
			namespaces.Insert(data.Namespace)
		}
		if s.keep != "" && (s.keep != ReasonMarked || IsData(s.live)) {
			namespaces.Insert(s.live.Namespace)
		}
	}
	for i, s := range steps {
		if s.keep == "" && kindOf(s.live) == secretKind && namespaces.Has(s.live.Namespace) {
			steps[i].keep = "it may hold the password for data that is kept"
		}
	}
}
