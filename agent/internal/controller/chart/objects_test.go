package chart_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// greeter is the simplest chart: one ConfigMap, named after the release.
var greeter = files{
	"values.yaml":           "greeting: hello",
	"templates/config.yaml": configMap("{{ .Release.Name }}", `greeting: "{{ .Values.greeting }}"`),
}

func (f files) with(name, content string) files {
	more := files{name: content}
	for name, content := range f {
		if _, replaced := more[name]; !replaced {
			more[name] = content
		}
	}
	return more
}

func configMap(name, data string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  %s\n", name, data)
}

// deployment has one container, with any further fields given.
func deployment(container string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web} },
  template: {metadata: {labels: {app: web} }, spec: {containers: [{name: web, image: web, ` + container + `}]} } } }`
}

func hookJob(events, annotations string) string {
	return `{apiVersion: batch/v1, kind: Job,
  metadata: {name: migrate, annotations: {helm.sh/hook: "` + events + `", ` + annotations + `} },
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: job}]} } } }`
}

// group is an API group of the spec's own.
func group() string { return agent.namespace + ".example.com" }

// widgetCRD defines Widgets in the given versions, the last of which is stored. A leading "-" turns one off.
func widgetCRD(versions ...string) string {
	for i, version := range versions {
		name, off := strings.CutPrefix(version, "-")
		versions[i] = fmt.Sprintf(`{name: %s, served: %t, storage: %t,
  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true} } }`,
			name, !off, i == len(versions)-1)
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%s},
  spec: {group: %[1]s, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [%s]} }`, group(), strings.Join(versions, ", "))
}

func widget(name, version, spec string) string {
	return fmt.Sprintf(`{apiVersion: %s/%s, kind: Widget, metadata: {name: %s}, spec: {%s} }`, group(), version, name, spec)
}

// object is a handle on an object in the target namespace.
type object struct{ apiVersion, kind, name string }

func configMapNamed(name string) object { return object{"v1", "ConfigMap", name} }
func widgetNamed(name string) object    { return object{group() + "/v1", "Widget", name} }
func theCRD() object {
	return object{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets." + group()}
}

var (
	theDeployment = object{"apps/v1", "Deployment", "web"}
	theHook       = object{"batch/v1", "Job", "migrate"}
)

func (o object) blank() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": o.apiVersion, "kind": o.kind, "metadata": map[string]any{"name": o.name, "namespace": target},
	}}
}

func (o object) read() (*unstructured.Unstructured, error) {
	live := o.blank()
	return live, cluster.Get(ctx, client.ObjectKeyFromObject(live), live)
}

// exists is false of an object that is being deleted too.
func (o object) exists() bool {
	GinkgoHelper()
	live, err := o.read()
	Expect(client.IgnoreNotFound(err)).To(Succeed())
	return !apierrors.IsNotFound(err) && live.GetDeletionTimestamp() == nil
}

// at returns the field at a path such as data.greeting or spec.ports.0.port, or nil.
func (o object) at(path string) any {
	live, err := o.read()
	if err != nil {
		return nil
	}
	var value any = live.Object
	for name := range strings.SplitSeq(path, ".") {
		if list, ok := value.([]any); ok {
			value = list[name[0]-'0']
			continue
		}
		fields, _ := value.(map[string]any)
		value = fields[name]
	}
	return value
}

func (o object) expect(path string, value any) {
	GinkgoHelper()
	Eventually(o.at).WithArguments(path).Should(BeEquivalentTo(value))
}

// edit merges YAML into the object, as the named program.
func (o object) edit(manager, patch string) {
	GinkgoHelper()
	o.patch(types.MergePatchType, manager, patch)
}

// editStrategically is edit, but merges lists by their keys.
func (o object) editStrategically(manager, patch string) {
	GinkgoHelper()
	o.patch(types.StrategicMergePatchType, manager, patch)
}

func (o object) patch(kind types.PatchType, manager, patch string) {
	GinkgoHelper()
	encoded, err := yaml.YAMLToJSON([]byte(patch))
	Expect(err).NotTo(HaveOccurred())
	Expect(cluster.Patch(ctx, o.blank(), client.RawPatch(kind, encoded), client.FieldOwner(manager))).To(Succeed())
}

// put creates an object in the target namespace.
func put(document string) *unstructured.Unstructured {
	GinkgoHelper()
	ensureTarget()
	made := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(document), made)).To(Succeed())
	if made.GetNamespace() == "" {
		made.SetNamespace(target)
	}
	Expect(cluster.Create(ctx, made)).To(Succeed())
	return made
}

func ensureTarget() {
	GinkgoHelper()
	Expect(client.IgnoreAlreadyExists(cluster.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: target}}))).To(Succeed())
}

// completeHook waits for a run of the hook other than an earlier one, and does the Job controller's part.
func completeHook(earlier any) {
	GinkgoHelper()
	endHook(earlier, batchv1.JobStatus{Succeeded: 1}, "", batchv1.JobSuccessCriteriaMet, batchv1.JobComplete)
}

// failHook is completeHook for a run that fails. It returns that run's UID.
func failHook(earlier any) any {
	GinkgoHelper()
	return endHook(earlier, batchv1.JobStatus{Failed: 1}, batchv1.JobReasonBackoffLimitExceeded,
		batchv1.JobFailureTarget, batchv1.JobFailed)
}

func endHook(earlier any, status batchv1.JobStatus, reason string, conditions ...batchv1.JobConditionType) string {
	GinkgoHelper()
	Eventually(theHook.at).WithArguments("metadata.uid").Should(And(Not(BeNil()), Not(BeEquivalentTo(fmt.Sprint(earlier)))))
	var job batchv1.Job
	Expect(cluster.Get(ctx, client.ObjectKey{Namespace: target, Name: theHook.name}, &job)).To(Succeed())
	job.Status, job.Status.StartTime = status, &job.CreationTimestamp
	if status.Succeeded > 0 {
		job.Status.CompletionTime = job.Status.StartTime
	}
	for _, condition := range conditions {
		job.Status.Conditions = append(job.Status.Conditions,
			batchv1.JobCondition{Type: condition, Status: corev1.ConditionTrue, Reason: reason})
	}
	Expect(cluster.Status().Update(ctx, &job)).To(Succeed())
	return string(job.UID)
}

// runningHook says whether Helm's record of a revision shows a hook as running.
func runningHook(name string, revision int) bool {
	stored, err := plainHelm().Releases.Get(name, revision)
	return err == nil &&
		slices.ContainsFunc(stored.Hooks, func(hook *release.Hook) bool { return hook.LastRun.Phase == release.HookPhaseRunning })
}

// plainHelm is Helm as its command sets it up, with nothing of Pennant's.
func plainHelm() *action.Configuration {
	GinkgoHelper()
	flags := genericclioptions.NewConfigFlags(false)
	flags.APIServer, flags.KubeConfig, flags.CacheDir = &cluster.Config.Host, new(os.DevNull), new(GinkgoT().TempDir())
	flags.WrapConfigFn = func(*rest.Config) *rest.Config { return rest.CopyConfig(cluster.Config) }
	helm := &action.Configuration{}
	Expect(helm.Init(flags, target, "secret", func(string, ...any) {})).To(Succeed())
	helm.KubeClient.(*kube.Client).Namespace = target
	return helm
}

// helmInstall does what `helm upgrade --install` does.
func helmInstall(name string, f files) {
	GinkgoHelper()
	ensureTarget()
	loaded, err := loader.LoadArchive(bytes.NewReader(f.archive()))
	Expect(err).NotTo(HaveOccurred())
	if len(history(name)) > 0 {
		upgrade := action.NewUpgrade(plainHelm())
		upgrade.Namespace, upgrade.DisableOpenAPIValidation = target, true
		Expect(upgrade.Run(name, loaded, nil)).Error().NotTo(HaveOccurred())
		return
	}
	install := action.NewInstall(plainHelm())
	install.ReleaseName, install.Namespace, install.DisableOpenAPIValidation = name, target, true
	Expect(install.Run(loaded, nil)).Error().NotTo(HaveOccurred())
}

// history is what `helm history` shows, such as "1 superseded" and "2 deployed".
func history(name string) []string {
	GinkgoHelper()
	releases, err := plainHelm().Releases.List(func(stored *release.Release) bool { return stored.Name == name })
	Expect(err).NotTo(HaveOccurred())
	var lines []string
	for _, stored := range releases {
		lines = append(lines, fmt.Sprint(stored.Version, " ", stored.Info.Status))
	}
	slices.Sort(lines)
	return lines
}
