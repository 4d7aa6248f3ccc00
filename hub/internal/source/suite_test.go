package source_test

import (
	"bytes"
	"context"
	"runtime/debug"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"

	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/build"
	"pennant.dev/pennant/hub/internal/source/fault"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

func init() { build.ServeIfWorker() }

func TestSource(t *testing.T) {
	debug.SetMemoryLimit(1024_000_000) // as the hub's chart does by default, so that workers get the same limit
	RegisterFailHandler(Fail)
	RunSpecs(t, "Source")
}

type files = sourcetest.Files

var fetcher *source.Fetcher

var _ = BeforeEach(func() { fetcher = &source.Fetcher{} })

func fetch(request source.Request) (source.Result, error) {
	return fetcher.Fetch(context.Background(), request)
}

func failure(request source.Request) error {
	_, err := fetch(request)
	return err
}

// failWith matches an error with a reason, whose message has all the phrases.
func failWith(reason string, phrases ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{HaveOccurred()}
	for _, phrase := range phrases {
		matchers = append(matchers, MatchError(ContainSubstring(phrase)))
	}
	return And(append(matchers, WithTransform(fault.Reason, Equal(reason)))...)
}

func load(archive []byte) *chart.Chart {
	GinkgoHelper()
	loaded, err := loader.LoadArchive(bytes.NewReader(archive))
	Expect(err).NotTo(HaveOccurred())
	return loaded
}
