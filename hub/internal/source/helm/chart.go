// Package helm checks and packs charts, and installs Pennant's own. It is the only package of the hub that imports Helm.
// The CLI renders charts through messaging/helmrender.
package helm

import (
	"bytes"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"

	"pennant.dev/pennant/hub/internal/content/document"
	"pennant.dev/pennant/hub/internal/source/fault"
)

// maxVersionLength is what an AppRevision can record.
const maxVersionLength = 128

// Archive is a chart archive that is within the limits and that Helm can install.
type Archive struct {
	Data    []byte
	Name    string
	Version string
	// Missing is set by Pack, in place of the rest, if the chart needs downloads.
	Missing *Missing
}

// Check loads a chart archive as Helm would before installing it.
func Check(data []byte) (Archive, error) {
	if err := checkLimits(data); err != nil {
		return Archive{}, err
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(data))
	if err != nil {
		return Archive{}, fault.Invalid("not a valid chart: %w", err)
	}
	if err := checkWithSubcharts(loaded); err != nil {
		return Archive{}, err
	}
	names := missingDependencies(loaded)
	switch {
	case loaded.Metadata.Type == "library":
		return Archive{}, fault.Invalid("%s is a library chart, which cannot be installed; use a chart that depends on it", loaded.Name())
	case len(loaded.Metadata.Version) > maxVersionLength:
		return Archive{}, fault.TooLarge("the version in Chart.yaml is longer than %d characters; shorten it", maxVersionLength)
	case len(names) > 0:
		return Archive{}, fault.Invalid("chart %s depends on %s, missing from its charts/ folder; "+
			"run 'helm dependency build' on it and keep what that adds", loaded.Name(), strings.Join(names, ", "))
	}
	return Archive{Data: data, Name: loaded.Name(), Version: loaded.Metadata.Version}, nil
}

// checkWithSubcharts refuses what Helm loads without complaint and then misreads.
func checkWithSubcharts(loaded *chart.Chart) error {
	// Helm's loader has set an absent apiVersion to v1.
	if version := loaded.Metadata.APIVersion; version != chart.APIVersionV1 && version != chart.APIVersionV2 {
		return fault.Invalid("%s/Chart.yaml has apiVersion %.40q, which Helm 3 does not define; "+
			"use a version of the chart that has v1 or v2", loaded.ChartFullPath(), version)
	}
	if err := document.RefuseEncrypted(loaded.Values); err != nil {
		return fault.Invalid("%s/values.yaml: %w", loaded.ChartFullPath(), err)
	}
	byName := func(a, b *chart.Chart) int { return strings.Compare(a.Name(), b.Name()) }
	for _, subchart := range slices.SortedFunc(slices.Values(loaded.Dependencies()), byName) {
		if err := checkWithSubcharts(subchart); err != nil {
			return err
		}
	}
	return nil
}

// Repack returns the same chart in an archive that does not depend on the original's times, owners or order of files.
func Repack(data []byte) (Archive, error) {
	if err := checkLimits(data); err != nil {
		return Archive{}, err
	}
	files, err := loader.LoadArchiveFiles(bytes.NewReader(data))
	if err != nil {
		return Archive{}, fault.Invalid("not a valid chart: %w", err)
	}
	return writeArchive(files)
}

// Files returns the files of an archive that has been checked, by their paths from the chart's folder.
func Files(data []byte) (map[string][]byte, error) {
	files, err := loader.LoadArchiveFiles(bytes.NewReader(data))
	if err != nil {
		return nil, fault.Invalid("not a valid chart: %w", err)
	}
	byName := make(map[string][]byte, len(files))
	for _, file := range files {
		byName[file.Name] = file.Data
	}
	return byName, nil
}

func missingDependencies(parent *chart.Chart) []string {
	var names []string
	for _, wanted := range parent.Metadata.Dependencies {
		if !slices.ContainsFunc(parent.Dependencies(), func(subchart *chart.Chart) bool { return subchart.Name() == wanted.Name }) {
			names = append(names, wanted.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
