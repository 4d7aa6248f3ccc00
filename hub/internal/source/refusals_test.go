package source_test

import (
	"encoding/base64"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/helm"
	"pennant.dev/pennant/hub/internal/source/manifests"
	"pennant.dev/pennant/hub/internal/source/remote"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

func fromGit(tree files, isManifests bool) error {
	repository := sourcetest.NewGit()
	repository.Commit(tree)
	return failure(source.Request{
		Reference:   source.Reference{Git: fleetv1.Git{URL: repository.Address}, Manifests: isManifests},
		Credentials: remote.Credentials{CA: repository.CA()},
	})
}

func savedOnWindows(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }

var _ = Describe("Manifests", func() {
	const cipher = sourcetest.Ciphertext
	pointer, config := sourcetest.LFSPointer, sourcetest.ConfigMap("a")
	secret := strings.Replace(config, "ConfigMap", "Secret", 1)

	DescribeTable("are refused, from a folder and from Git, if they hold",
		func(tree files, phrases ...string) {
			refused := And(failWith(fleetv1.ReasonSourceInvalid, phrases...), Not(MatchError(ContainSubstring("c2VjcmV0"))))
			Expect(source.PackManifests(tree.Folder())).Error().To(refused)
			Expect(fromGit(tree, true)).To(refused)
		},
		Entry("a Secret in SOPS form", files{"s.yaml": sourcetest.EncryptedSecret},
			"s.yaml: line 6", "stringData.password", "SOPS", "decrypt"),
		Entry("another kind in SOPS form", files{"s.yaml": config + "data:\n  a: " + cipher + "\n"}, "s.yaml: line 6", "SOPS"),
		Entry("a file that SOPS encrypted whole",
			files{"s.yaml": "apiVersion: " + cipher + "\nkind: " + cipher + "\n"}, "s.yaml: line 1", "SOPS"),
		Entry("a Secret made from an encrypted file",
			files{"s.yaml": secret + "data:\n  env: " + base64.StdEncoding.EncodeToString([]byte("A="+cipher+"\n"))},
			"s.yaml: line 6", "SOPS"),
		Entry("an encrypted resource of a kustomization",
			files{"kustomization.yaml": "resources: [s.yaml]", "s.yaml": sourcetest.EncryptedSecret}, "s.yaml: line 6", "SOPS"),
		Entry("an encrypted input of a secretGenerator",
			files{"kustomization.yaml": "secretGenerator: [{name: a, envs: [s.env]}]", "s.env": "A=" + cipher + "\n"},
			"s.env: line 1", "SOPS"),
		Entry("a Git LFS pointer", files{"a.yaml": config, "big.yaml": pointer}, "big.yaml", "Git LFS pointer", "git lfs pull"),
		Entry("a pointer saved on Windows", files{"big.yaml": savedOnWindows(pointer)}, "big.yaml", "Git LFS pointer"),
		Entry("a pointer as a resource", files{"kustomization.yaml": "resources: [big.yaml]", "big.yaml": pointer},
			"big.yaml", "Git LFS pointer"),
		Entry("a pointer as a generator's input",
			files{"kustomization.yaml": "configMapGenerator: [{name: a, files: [logo.png]}]", "logo.png": pointer},
			"logo.png", "Git LFS pointer"),
		Entry("an unknown field", files{"pod.yaml": sourcetest.Misspelt},
			"pod.yaml: line 9", `"spec.containers[0].securityContxt"`, "spelling"),
		Entry("an unknown field in a List",
			files{"l.yaml": "kind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: a},\n  Data: {}}"},
			"l.yaml: line 4", `"Data"`),
		Entry("an unknown field that a kustomization patches in", files{
			"kustomization.yaml": "resources: [a.yaml]\npatches: [{path: p.yaml}]", "a.yaml": config, "p.yaml": config + "dta: {a: b}\n",
		}, "p.yaml: line 5", `"dta"`),
	)

	It("are checked again when they arrive as an upload", func() {
		Expect(manifests.Check([]byte(sourcetest.EncryptedSecret))).To(failWith(fleetv1.ReasonSourceInvalid, "SOPS"))
		Expect(manifests.Check([]byte(sourcetest.Misspelt))).To(failWith(fleetv1.ReasonSourceInvalid, "securityContxt"))
	})

	DescribeTable("pass unchanged if they hold",
		func(tree files, kept string) { Expect(source.PackManifests(tree.Folder())).To(ContainSubstring(kept)) },
		Entry("a SopsSecret, which an operator decrypts",
			files{"s.yaml": strings.Replace(sourcetest.EncryptedSecret, "v1\nkind: ", "isindir.github.com/v1alpha3\nkind: Sops", 1)},
			cipher),
		Entry("an encrypted file in a ConfigMap, for the workload to decrypt",
			files{"a.yaml": config + "data: {f: 'a: " + cipher + "'}"}, cipher),
		Entry("any field of a custom resource",
			files{"a.yaml": strings.Replace(sourcetest.Misspelt, "v1", "example.com/v1", 1)}, "securityContxt"),
		Entry("Helm's hook annotations", files{"a.yaml": config + "  annotations: {helm.sh/hook: test}\n"}, "helm.sh/hook: test"),
		Entry("pointers and encrypted files that are not used",
			files{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": config, "s.yaml": sourcetest.EncryptedSecret, "b.yaml": pointer},
			"name: a"),
	)
})

var _ = Describe("A chart", func() {
	web, pointer := sourcetest.Chart("web", "1.0.0"), sourcetest.LFSPointer
	v3 := files{"Chart.yaml": "apiVersion: v3\nname: next\nversion: 1.0.0\n"}

	DescribeTable("is refused, from a folder, from Git and as an archive, if it has",
		func(chart files, phrases ...string) {
			refused := failWith(fleetv1.ReasonSourceInvalid, phrases...)
			Expect(source.PackChart(chart.Folder())).Error().To(refused)
			Expect(fromGit(chart, false)).To(refused)
			Expect(helm.Check(chart.Archive())).Error().To(refused)
		},
		Entry("a Git LFS pointer as a file", web.With(files{"files/logo.png": pointer}),
			"files/logo.png", "Git LFS pointer", ".helmignore"),
		Entry("a pointer as its values", web.With(files{"values.yaml": pointer}), "values.yaml", "Git LFS pointer"),
		Entry("a pointer as a subchart", web.With(files{"charts/db-1.0.0.tgz": pointer}), "charts/db-1.0.0.tgz", "Git LFS pointer"),
		Entry("values in SOPS form", web.With(files{"values.yaml": "auth: {password: '" + sourcetest.Ciphertext + "'}"}),
			"web/values.yaml", "auth.password", "SOPS", "valuesFrom"),
		Entry("an unknown apiVersion", v3, "next/Chart.yaml", `"v3"`, "v1 or v2"),
		Entry("a subchart with an unknown apiVersion", web.With(v3.In("charts/next")), "web/charts/next/Chart.yaml", `"v3"`),
	)

	It("is refused if a pointer is inside a subchart's archive, or stands for its own", func() {
		sub := string(sourcetest.Chart("db", "1.0.0").With(files{"dump.sql": pointer}).Archive())
		Expect(helm.Check(web.With(files{"charts/db.tgz": sub}).Archive())).Error().
			To(MatchError(MatchRegexp(`charts/db.tgz: .*dump.sql.*Git LFS`)))
		Expect(source.PackChart(filepath.Join(files{"web.tgz": pointer}.Folder(), "web.tgz"))).Error().
			To(MatchError(MatchRegexp(`web.tgz.*Git LFS`)))
	})

	DescribeTable("is taken, as by Helm, if it has",
		func(more files) { Expect(source.PackChart(web.With(more).Folder())).Error().NotTo(HaveOccurred()) },
		Entry("no apiVersion", files{"Chart.yaml": "name: web\nversion: 1.0.0\n"}),
		Entry("a pointer that it ignores", files{".helmignore": "*.png", "logo.png": pointer}),
		Entry("an encrypted values file that it does not read", files{"secrets.yaml": "password: " + sourcetest.Ciphertext}),
	)
})
