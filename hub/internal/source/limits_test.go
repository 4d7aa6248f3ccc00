package source_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/remote"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

// patchedConfigMaps returns a kustomization that applies one patch to many ConfigMaps.
func patchedConfigMaps(count int, patch string) files {
	var objects strings.Builder
	for i := range count {
		objects.WriteString("---\n" + sourcetest.ConfigMap(fmt.Sprint("c", i)))
	}
	return files{
		"kustomization.yaml": "resources: [all.yaml]\npatches: [{path: patch.yaml, target: {kind: ConfigMap}}]\n",
		"all.yaml":           objects.String(),
		"patch.yaml":         patch,
	}
}

// workerStates returns the kernel's state letter for each thread of this process's workers.
func workerStates() (states []string) {
	for _, name := range must(filepath.Glob("/proc/self/task/*/children")) {
		children, _ := os.ReadFile(name)
		for child := range strings.FieldsSeq(string(children)) {
			threads, _ := filepath.Glob("/proc/" + child + "/task/*/stat")
			for _, thread := range threads {
				stat, _ := os.ReadFile(thread)
				if _, after, ok := strings.Cut(string(stat), ") "); ok {
					states = append(states, after[:1])
				}
			}
		}
	}
	return states
}

var _ = Describe("a source that takes far more than its size to build", func() {
	large := strings.Repeat("x", 700<<10)
	BeforeEach(func() {
		if runtime.GOOS != "linux" {
			Skip("only Linux limits a worker's memory")
		}
	})
	inGit := func(tree files) (*sourcetest.Git, source.Request) {
		repository := sourcetest.NewGit()
		repository.Commit(tree)
		reference := source.Reference{Manifests: true, Git: fleetv1.Git{URL: repository.Address}}
		return repository, source.Request{Reference: reference, Credentials: remote.Credentials{CA: repository.CA()}}
	}
	allocated := func() uint64 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.TotalAlloc
	}

	It("is refused if a patch multiplies it, at little cost to the hub, and is taken once corrected", func() {
		repository, request := inGit(patchedConfigMaps(1000, sourcetest.ConfigMap("any")+"data: {key: "+large+"}\n"))
		before := allocated()
		Expect(failure(request)).To(failWith(fleetv1.ReasonLimitExceeded, "a patch of 700 KiB targets 1000 objects"))
		Expect(allocated() - before).To(BeNumerically("<", 100<<20))

		repository.Commit(patchedConfigMaps(2, sourcetest.ConfigMap("any")+"data: {key: small, other: "+large+"}\n"))
		Expect(fetch(request)).To(HaveField("Data", ContainSubstring("key: small")))
	})

	It("is taken if its large patch targets few of many objects", func() {
		tree := patchedConfigMaps(100, sourcetest.ConfigMap("any")+"data: {key: "+large+"}\n")
		tree["kustomization.yaml"] = strings.Replace(tree["kustomization.yaml"], "kind: ConfigMap", "name: c7", 1)
		Expect(strings.Count(string(must(source.PackManifests(tree.Folder()))), large)).To(Equal(1))
	})

	It("is refused if aliases multiply a chart's values, and is not downloaded again at once", func() {
		values := "a: &a " + large + "\nb: [" + strings.Repeat("*a, ", 800) + "]\n"
		repository := sourcetest.NewRepository(false)
		repository.PublishArchive("web", "1.0.0", sourcetest.Chart("web", "1.0.0").With(files{"values.yaml": values}).Archive())
		request := source.Request{Reference: source.Reference{Repository: repository.Address, Name: "web", Version: "1.0.0"}}
		for range 2 {
			Expect(failure(request)).To(failWith(fleetv1.ReasonLimitExceeded, "MiB of memory"))
		}
		Expect(repository.Requests(".tgz")).To(HaveLen(1))
	})

	It("is refused by the CLI too", func() {
		patch := `[{"op": "add", "path": "/data", "value": {"k": ["` + large + `"]}}` +
			strings.Repeat(`, {"op": "copy", "from": "/data/k", "path": "/data/k/-"}`, 20) + "]"
		Expect(source.PackManifests(patchedConfigMaps(1, patch).Folder())).Error().
			To(failWith(fleetv1.ReasonLimitExceeded, "MiB of memory"))
	})

	It("delays no other App of its repository, and stops when it is no longer wanted", func(ctx context.Context) {
		// Kustomize's time grows with the square of the number of objects.
		slow := patchedConfigMaps(20_000, sourcetest.ConfigMap("any")).In("slow")
		repository, request := inGit(slow.With(files{"quick/a.yaml": sourcetest.ConfigMap("quick")}))
		wanted, cancel := context.WithCancel(ctx)
		defer cancel()
		ended := make(chan error, 1)
		request.Git.Path = "slow"
		go func(request source.Request) {
			_, err := fetcher.Fetch(wanted, request)
			ended <- err
		}(request)
		Eventually(repository.Requests, time.Minute).WithArguments("git-upload-pack").ShouldNot(BeEmpty())
		Eventually(workerStates, time.Minute).Should(ContainElement("R"))

		request.Git.Path = "quick"
		Expect(fetch(request)).To(HaveField("Data", ContainSubstring("quick")))
		Expect(ended).NotTo(Receive())
		cancel()
		Eventually(ended, 10*time.Second).Should(Receive(HaveOccurred()))
		Eventually(workerStates, 10*time.Second).ShouldNot(ContainElement("R"))
	})
})
