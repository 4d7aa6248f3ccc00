package system

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	"pennant.dev/pennant/e2e/user"
)

// chartWith writes a chart that has the given files, and returns its folder.
func chartWith(files map[string]string) string {
	GinkgoHelper()
	folder, all := GinkgoT().TempDir(), map[string]string{"Chart.yaml": "{apiVersion: v2, name: demo, version: 1.0.0}"}
	maps.Copy(all, files)
	Expect(os.Mkdir(filepath.Join(folder, "templates"), 0o700)).To(Succeed())
	for name, text := range all {
		Expect(os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600)).To(Succeed())
	}
	return folder
}

// pageTemplate renders what user.Page reads.
const pageTemplate = `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {index.html: "{{ .Values.page }}"}}`

var _ = Describe("A chart", func() {
	It("gets numbers as from the same helm flags and files, and prints large ones without an exponent", func(ctx context.Context) {
		chart := chartWith(map[string]string{
			"prod.yaml": "{ratio: 2, count: 3.0, bytes: 10485760, sizes: [2000000, 3000000], tiny: 0.00001}",
			"templates/numbers.yaml": `{{- with .Values -}}
apiVersion: v1
kind: ConfigMap
metadata: {name: numbers}
data:
  set: {{ printf "%d %d" .port .id }} {{ gt .port 1 }} {{ gt .id 1 }} {{ kindOf .port }} {{ printf "db:%d" .port | b64enc }} {{ .id }}
  file: {{ gt .ratio 1.5 }} {{ eq .count 3.0 }} {{ printf "%.0f" .ratio }} {{ kindOf .ratio }} {{ lt .tiny 0.5 }}
  large: {{ gt .bytes 1.5 }} {{ printf "%.0f" .bytes }} {{ kindIs "float64" .bytes }} {{ int .bytes }}
  list: is{{ range .sizes }} {{ ge . 2.5 }}{{ end }}
  printed: {{ .bytes | quote }}
{{ end }}`})
		flags := []string{"--values", filepath.Join(chart, "prod.yaml"), "--set", "port=8080,id=20190612073634"}
		rendered, err := u.Cluster("edge-1").Helm(ctx, append([]string{"template", "numbers", chart}, flags...)...)
		Expect(err).NotTo(HaveOccurred())
		var byHelm, live corev1.ConfigMap
		Expect(yaml.Unmarshal([]byte(rendered), &byHelm)).To(Succeed())
		Expect(byHelm.Data).To(HaveKeyWithValue("printed", "1.048576e+07"))
		byHelm.Data["printed"] = "10485760"

		u.Run(ctx, append([]string{"apply", "numbers", "--chart", chart, "--cluster", "edge-1", "--wait"}, flags...)...)
		DeferCleanup(u.Remove, "numbers")
		Expect(u.Cluster("edge-1").Get(ctx, client.ObjectKey{Namespace: "numbers", Name: "numbers"}, &live)).To(Succeed())
		Expect(live.Data).To(Equal(byHelm.Data))
	})

	It("runs its rollback hooks, and not its upgrade hooks, when it is undone", func(ctx context.Context) {
		files := map[string]string{"templates/page.yaml": pageTemplate}
		for _, event := range []string{"pre-upgrade", "pre-rollback", "post-rollback"} {
			files["templates/"+event+".yaml"] = fmt.Sprintf(
				`{apiVersion: v1, kind: ConfigMap, metadata: {name: "%s-{{ .Values.page }}", annotations: {helm.sh/hook: %[1]s}}}`, event)
		}
		chart := chartWith(files)
		u.Run(ctx, "apply", "undone", "--chart", chart, "--set", "page=old", "--cluster", "edge-1", "--wait")
		DeferCleanup(u.Remove, "undone")
		u.Run(ctx, "apply", "undone", "--chart", chart, "--set", "page=new", "--wait")

		Expect(u.Run(ctx, "rollout", "undo", "undone")).NotTo(ContainSubstring("Clusters are back"))
		Eventually(ctx, u.Pennant).WithArguments("rollout", "status", "undone").Should(ContainSubstring("Clusters are back on revision 1"))
		Expect(u.Page(ctx, "edge-1", "undone")).To(Equal("old"))
		var made corev1.ConfigMapList
		Expect(u.Cluster("edge-1").List(ctx, &made, client.InNamespace("undone"))).To(Succeed())
		Expect(made.Items).To(And(
			ContainElements(HaveField("Name", "pre-upgrade-new"),
				HaveField("Name", "pre-rollback-old"), HaveField("Name", "post-rollback-old")),
			Not(ContainElement(HaveField("Name", "pre-upgrade-old")))))
	})

	It("takes its values from --secret-values, and shows them to no viewer", func(ctx context.Context) {
		chart, file := chartWith(map[string]string{"templates/page.yaml": pageTemplate}), filepath.Join(GinkgoT().TempDir(), "values.yaml")
		DeferCleanup(u.Remove, "private")
		for _, page := range []string{"Tr0ub4dor", "c0rrect-horse"} {
			Expect(os.WriteFile(file, []byte("page: "+page), 0o600)).To(Succeed())
			u.Run(ctx, "apply", "private", "--chart", chart, "--secret-values", file, "--cluster", "edge-1", "--wait")
			Expect(u.Page(ctx, "edge-1", "private")).To(Equal(page))
			Expect(u.Run(ctx, "get", "apps", "-o", "yaml") + u.Run(ctx, "get", "revisions", "-o", "yaml")).NotTo(ContainSubstring(page))
		}
	})

	It("whose hook has failed three times runs it again when the App is resumed", func(ctx context.Context) {
		// The Job fails after a second, unless the ConfigMap named mended exists.
		chart := chartWith(map[string]string{"templates/page.yaml": pageTemplate, "templates/hook.yaml": `
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: pre-install}}
spec:
  {{ if lookup "v1" "ConfigMap" .Release.Namespace "mended" }}completions: 0{{ else }}activeDeadlineSeconds: 1{{ end }}
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: "migrate:broken"}]}}`})
		u.Run(ctx, "apply", "hooked", "--chart", chart, "--set", "page=up", "--cluster", "edge-1")
		DeferCleanup(u.Remove, "hooked")
		Eventually(ctx, u.Pennant).WithArguments("explain", "hooked").Should(And(
			ContainSubstring("After 3 failed runs"), ContainSubstring("pennant rollout resume hooked")))

		mended := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "hooked", Name: "mended"}}
		Expect(u.Cluster("edge-1").Create(ctx, mended)).To(Succeed())
		u.Run(ctx, "rollout", "resume", "hooked")
		Eventually(ctx, u.Page).WithArguments("edge-1", "hooked").Should(Equal("up"))
	})

	It("that has lost its templates deletes nothing until that revision is confirmed", func(ctx context.Context) {
		whole, empty := chartWith(map[string]string{"templates/page.yaml": pageTemplate}), chartWith(nil)
		install := func() {
			u.Run(ctx, "apply", "emptied", "--chart", whole, "--set", "page=up", "--cluster", "edge-1", "--wait")
		}
		expectRefused := func(flags ...string) {
			GinkgoHelper()
			Expect(u.Pennant(ctx, append([]string{"apply", "emptied", "--chart", empty, "--wait"}, flags...)...)).Error().
				To(MatchError(And(ContainSubstring(agentv1.ReasonReleaseEmpty), ContainSubstring("pennant rollout confirm emptied"))))
			Expect(u.Page(ctx, "edge-1", "emptied")).To(Equal("up"))
		}
		gone := MatchError(apierrors.IsNotFound, "IsNotFound")
		install()
		DeferCleanup(u.Remove, "emptied")

		expectRefused()
		Expect(u.Run(ctx, "explain", "emptied")).To(ContainSubstring("pennant rollout confirm emptied"))
		u.Run(ctx, "rollout", "confirm", "emptied", "--yes")
		Eventually(ctx, u.AppStatus).WithArguments("emptied").Should(user.HaveCondition("Ready", metav1.ConditionTrue))
		Expect(u.Page(ctx, "edge-1", "emptied")).Error().To(gone)

		By("making another empty revision, and confirming it as it is applied")
		install()
		expectRefused("--set", "page=again")
		u.Run(ctx, "apply", "emptied", "--chart", empty, "--set", "page=again", "--yes", "--wait")
		Expect(u.Page(ctx, "edge-1", "emptied")).Error().To(gone)
	})
})
