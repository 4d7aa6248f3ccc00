package health

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/agent/internal/watch"
)

func TestHealth(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Health")
}

func decode(text string) watch.Object {
	GinkgoHelper()
	live := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(text), live)).To(Succeed())
	return watch.Object{Ref: watch.RefTo(live), Live: live}
}

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "Job": "batch/v1",
	"Pod": "v1", "Service": "v1", "PersistentVolumeClaim": "v1",
	"CustomResourceDefinition": "apiextensions.k8s.io/v1", "APIService": "apiregistration.k8s.io/v1",
	"Rollout": "argoproj.io/v1alpha1", "Widget": "example.com/v1",
}

// object is shop/web, at generation 2.
func object(kind, fields string) watch.Object {
	GinkgoHelper()
	return decode("{apiVersion: " + apiVersions[kind] + ", kind: " + kind + ", metadata: {namespace: shop, name: web, generation: 2}, " +
		fields + "}")
}

// outcome is a finding in a word or two.
func outcome(f finding) string {
	words := map[state]string{serving: "serving", down: "down", failed: "failed", unreadable: "unreadable"}[f.state]
	if f.progressing {
		words += ", progressing"
	}
	return words
}
