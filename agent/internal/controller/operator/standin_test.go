package operator

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"
)

// The specs play the operator, OLM and the namespace controller, so that each step comes on cue.

const provider = "example.com/v1"

// What life says of an object.
const (
	there  = "there"
	going  = "going"
	nobody = "absent"
)

// define installs CRDs that take any content.
func define(apiVersion string, kinds ...string) {
	GinkgoHelper()
	group, version, _ := strings.Cut(apiVersion, "/")
	crds := make([]*apiextensionsv1.CustomResourceDefinition, len(kinds))
	for i, kind := range kinds {
		Expect(yaml.Unmarshal(fmt.Appendf(nil, `
metadata: {name: %[1]ss.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {plural: %[1]ss, kind: %[3]s}
  versions: [{name: %[4]s, served: true, storage: true, subresources: {status: {}},
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`,
			strings.ToLower(kind), group, kind, version), &crds[i])).To(Succeed())
	}
	Expect(envtest.InstallCRDs(cluster.Config, envtest.CRDInstallOptions{CRDs: crds, MaxTime: time.Minute})).Error().NotTo(HaveOccurred())
}

type object struct{ apiVersion, kind, namespace, name string }

func (o object) empty() *unstructured.Unstructured {
	made := &unstructured.Unstructured{}
	made.SetAPIVersion(o.apiVersion)
	made.SetKind(o.kind)
	made.SetNamespace(o.namespace)
	made.SetName(o.name)
	return made
}

func (o object) read() (*unstructured.Unstructured, error) {
	live := o.empty()
	return live, cluster.Get(ctx, client.ObjectKeyFromObject(live), live)
}

func (o object) life() (string, error) {
	switch live, err := o.read(); {
	case apierrors.IsNotFound(err):
		return nobody, nil
	case live.GetDeletionTimestamp() != nil:
		return going, err
	default:
		return there, err
	}
}

func (o object) spec() (map[string]any, error) {
	live, err := o.read()
	spec, _ := live.Object["spec"].(map[string]any)
	return spec, err
}

func (o object) create(fields string) {
	GinkgoHelper()
	made := o.empty()
	Expect(yaml.Unmarshal([]byte(fields), &made.Object)).To(Succeed())
	Expect(cluster.Create(ctx, made)).To(Succeed())
}

func (o object) delete() {
	GinkgoHelper()
	Expect(cluster.Delete(ctx, o.empty())).To(Succeed())
}

func merge(text string) client.Patch {
	GinkgoHelper()
	patch, err := yaml.YAMLToJSON([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	return client.RawPatch(types.MergePatchType, patch)
}

func (o object) change(fields string) {
	GinkgoHelper()
	Expect(cluster.Patch(ctx, o.empty(), merge(fields))).To(Succeed())
}

func (o object) report(status string) {
	GinkgoHelper()
	Eventually(o.life).Should(Equal(there))
	Expect(cluster.Status().Patch(ctx, o.empty(), merge("status: "+status))).To(Succeed())
}

// provide does what the operator would: it takes a finalizer, and says that the work is complete.
func (o object) provide() {
	GinkgoHelper()
	o.report("{phase: complete, host: db.example.com}")
	o.change("metadata: {finalizers: [example.com/provider]}")
}

// letGo does what the operator would once an object is deleted.
func (o object) letGo() {
	GinkgoHelper()
	Eventually(o.life).Should(Equal(going))
	if o.kind != "Namespace" {
		o.change("metadata: {finalizers: []}")
		return
	}
	Expect(cluster.SubResource("finalize").Update(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.name}})).To(Succeed())
}

// clearAway keeps one spec's resources from blocking the next one's teardown.
func clearAway() {
	for _, kind := range []string{"Bucket", "Database", "Cache"} {
		list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": provider, "kind": kind + "List"}}
		Expect(cluster.List(ctx, list)).To(Succeed())
		for _, item := range list.Items {
			Expect(cluster.Patch(ctx, &item, merge("metadata: {finalizers: []}"))).To(Succeed())
			Expect(client.IgnoreNotFound(cluster.Delete(ctx, &item))).To(Succeed())
		}
	}
}
