package helm

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

const (
	// maxUnpacked is Helm's limit for one archive, applied to a chart and all its subcharts together.
	maxUnpacked = 100 << 20
	maxNesting  = 10
	// entryCost is what a file counts for besides its content: the size of a tar header.
	entryCost = 512

	wrapperName     = "pennant-manifests"
	wrapperTemplate = "{{ range .Values.manifests }}\n---\n{{ . }}\n{{ end }}\n"
)

// input is what Helm is given for one action. Helm rewrites it, so it is never reused.
type input struct {
	chart  *chart.Chart
	values map[string]any
	// crds are the documents that go first.
	crds []byte
}

func (s *session) load(content Content) (input, error) {
	if content.Archive == nil {
		return s.wrap(content.Manifests)
	}
	values, err := decodeValues(content.Values)
	if err != nil {
		return input{}, err
	}
	s.secrets.AddValues(values)

	budget := int64(maxUnpacked)
	if err := measure(bytes.NewReader(content.Archive), &budget, 0); err != nil {
		return input{}, invalidChart(err)
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(content.Archive))
	if err != nil {
		return input{}, invalidChart(err)
	}
	if err := installable(loaded); err != nil {
		return input{}, invalidChart(err)
	}
	enabled, err := withEnabledSubcharts(loaded, content.Archive, values)
	if err != nil {
		return input{}, invalidChart(err)
	}
	if err := validate(enabled, values); err != nil {
		return input{}, err
	}
	return input{chart: loaded, values: values, crds: crdsOf(enabled)}, nil
}

// measure takes an archive's unpacked size from a budget, without holding it in memory.
func measure(archive io.Reader, budget *int64, depth int) error {
	if depth > maxNesting {
		return fmt.Errorf("the chart nests archives more than %d deep", maxNesting)
	}
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return fmt.Errorf("the chart is not a gzipped archive: %w", err)
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading the chart's archive: %w", err)
		}
		if *budget -= min(header.Size, maxUnpacked) + entryCost + int64(len(header.Name)); *budget < 0 {
			return fmt.Errorf("the chart and its subcharts unpack to more than %d MiB; leave large files out with .helmignore", maxUnpacked>>20)
		}
		if isSubchartArchive(header.Name) {
			if err := measure(skipByteOrderMark(files), budget, depth+1); err != nil {
				return err
			}
		}
	}
}

// installable makes the checks that the helm command makes and its library does not.
func installable(loaded *chart.Chart) error {
	if loaded.Metadata.Type == "library" {
		return fmt.Errorf("%s is a library chart, which cannot be installed", loaded.Name())
	}
	for _, wanted := range loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(loaded.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == wanted.Name }) {
			return fmt.Errorf("dependency %s is missing from charts/; run 'helm dependency build' before packaging the chart", wanted.Name)
		}
	}
	return nil
}

// withEnabledSubcharts returns the chart as Helm will render it. Working that out
// rewrites a chart and cannot be done twice, so it is done on a copy.
func withEnabledSubcharts(loaded *chart.Chart, archive []byte, values map[string]any) (*chart.Chart, error) {
	if len(loaded.Dependencies()) == 0 {
		return loaded, nil
	}
	enabled, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	return enabled, chartutil.ProcessDependenciesWithMerge(enabled, values)
}

func crdsOf(enabled *chart.Chart) []byte {
	crds := enabled.CRDObjects()
	slices.SortStableFunc(crds, func(a, b chart.CRD) int { return strings.Compare(a.Filename, b.Filename) })
	var all []byte
	for _, crd := range crds {
		all = append(append(all, "\n---\n"...), crd.File.Data...)
	}
	return all
}

// wrap makes manifests the values of a chart that only prints them.
func (s *session) wrap(manifests []byte) (input, error) {
	objects, err := parse(bytes.NewReader(manifests))
	if err != nil {
		return input{}, invalidChart(fmt.Errorf("reading the manifests: %w", err))
	}
	in := input{chart: &chart.Chart{
		Metadata:  &chart.Metadata{APIVersion: chart.APIVersionV2, Name: wrapperName, Version: "1.0.0"},
		Templates: []*chart.File{{Name: "templates/manifests.yaml", Data: []byte(wrapperTemplate)}},
	}}
	documents := []any{}
	for _, object := range objects {
		s.secrets.AddSecret(object)
		document, err := encode(object)
		if err != nil {
			return input{}, invalidChart(err)
		}
		if object.GroupVersionKind().GroupKind() == crdKind.GroupKind() {
			in.crds = append(append(in.crds, "\n---\n"...), document...)
		} else {
			documents = append(documents, string(document))
		}
	}
	in.values = map[string]any{"manifests": documents}
	return in, nil
}

func encode(object *unstructured.Unstructured) ([]byte, error) {
	document, err := yaml.Marshal(object.Object)
	// Helm strips these words from all that it renders. JSON spells the brackets as escapes.
	if err == nil && bytes.Contains(document, []byte("<no value>")) {
		document, err = object.MarshalJSON()
	}
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", describe(object), err)
	}
	return document, nil
}

// isSubchartArchive says whether Helm would unpack the file with this name.
func isSubchartArchive(name string) bool {
	folder, file := path.Split(path.Clean(strings.ReplaceAll(name, `\`, "/")))
	return path.Base(folder) == "charts" && path.Ext(file) == ".tgz" && strings.IndexAny(file, "_.") != 0
}

// skipByteOrderMark drops what Helm drops from the start of every file.
func skipByteOrderMark(file io.Reader) io.Reader {
	const mark = "\ufeff"
	buffered := bufio.NewReader(file)
	if start, _ := buffered.Peek(len(mark)); string(start) == mark {
		_, _ = buffered.Discard(len(mark)) // it was just peeked
	}
	return buffered
}
