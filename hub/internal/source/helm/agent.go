package helm

import (
	"helm.sh/helm/v3/pkg/chart/loader"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/charts"
)

// PackAgent makes an archive of the agent's chart, whose image is of this build's version.
func PackAgent() (Archive, error) {
	embedded, err := embeddedChart(charts.Agent)
	if err != nil {
		return Archive{}, err
	}
	files := make([]*loader.BufferedFile, len(embedded.Raw))
	for i, file := range embedded.Raw {
		files[i] = (*loader.BufferedFile)(file)
		if file.Name == "Chart.yaml" {
			if files[i].Data, err = yaml.Marshal(embedded.Metadata); err != nil {
				return Archive{}, err
			}
		}
	}
	return writeArchive(files)
}
