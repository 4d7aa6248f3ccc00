// Package install installs and upgrades Pennant's own charts, those of the hub and the agent.
package install

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"pennant.dev/pennant/hub/internal/cli/input"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/helm"
	"pennant.dev/pennant/messaging"
)

// Options are those that install and join share.
type Options struct {
	session.WaitOptions
	registry string
	values   input.Values
	// earlier, if set, stands in for the release's values.
	EarlierValues map[string]any
}

func (o *Options) AddFlags(flags *pflag.FlagSet, until string) {
	o.WaitOptions.AddFlags(flags, true, until)
	o.values.AddFlags(flags)
	flags.StringVar(&o.registry, "registry", "", "where the images are: the `REGISTRY` given to 'make images'")
}

// Release is one of Pennant's own charts, about to be installed or upgraded on a cluster.
type Release struct {
	chart, namespace string
	cluster          *kube.Cluster
	Helm             *helm.Release
	// Values are the release's earlier ones, with the command line's over them.
	Values map[string]any
}

func Prepare(ctx context.Context, s *session.Session, cluster *kube.Cluster, chart string, o *Options) (*Release, error) {
	namespace := s.Target.Namespace
	if running := cluster.Program(ctx, chart); running != nil {
		if namespace != "" && namespace != running.Namespace {
			return nil, fmt.Errorf("%s already has %s in namespace %s, and can have only one; leave out --namespace to upgrade it",
				cluster.Name, chart, running.Namespace)
		}
		namespace = running.Namespace
	} else if namespace == "" {
		namespace = kube.SystemNamespace
	}

	release, err := helm.OpenRelease(cluster.Config, namespace, chart)
	if err != nil {
		return nil, err
	}
	if o.EarlierValues == nil {
		o.EarlierValues = release.Values()
	}
	values, err := o.values.Over(o.EarlierValues, s.In)
	if err != nil {
		return nil, err
	}
	p := &Release{chart: chart, namespace: namespace, cluster: cluster, Helm: release}
	// Helm's templates take a json.Number for text, in which 0 is true.
	encoded, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(encoded, &p.Values); err != nil {
		return nil, err
	}
	if o.registry != "" {
		p.UseRegistry(o.registry)
	}
	return p, nil
}

func (p *Release) UseRegistry(registry string) {
	input.Submap(p.Values, "image")["repository"] = strings.TrimSuffix(registry, "/") + "/" + p.chart
}

// Text returns a value that is a string, or "".
func (p *Release) Text(path ...string) string {
	value, _, _ := unstructured.NestedString(p.Values, path...) // the chart's schema refuses another type
	return value
}

func (p *Release) RequireImage() error {
	if p.Text("image", "repository") != "" {
		return nil
	}
	return fmt.Errorf(`no image is published, so --registry must say where yours are. In Pennant's source folder:
  make images REGISTRY=registry.example.com/pennant PUSH=true
then add --registry registry.example.com/pennant. On kind, no registry is needed:
  make images REGISTRY=localhost && kind load docker-image localhost/%s:%s
then add --registry localhost`, p.chart, messaging.Version)
}

func Apply(ctx context.Context, s *session.Session, p *Release) error {
	done := "Installed"
	if p.Helm.Exists() {
		done = "Upgraded"
	}
	if err := p.Helm.Apply(ctx, p.Values); err != nil {
		return fmt.Errorf("installing %s on %s: %w", p.chart, p.cluster.Name, err)
	}
	s.Say("%s %s %s in namespace %s of %s.", done, p.chart, messaging.Version, p.namespace, p.cluster.Name)
	return nil
}

// Starting says what keeps the program from running, or "".
func (p *Release) Starting(ctx context.Context) (string, error) {
	trouble, err := p.cluster.Starting(ctx, p.namespace, p.chart)
	if trouble != "" {
		trouble = "waiting for " + p.chart + ": " + trouble
	}
	return trouble, err
}

// WithLogHint adds to a timeout where to look next.
func (p *Release) WithLogHint(err error) error {
	if !session.TimedOut(err) {
		return err
	}
	return fmt.Errorf("%w\nIt stays installed, and this command is safe to run again. For its log, run on %s:\n  kubectl --namespace %s logs deployment/%s",
		err, p.cluster.Name, p.namespace, p.chart)
}
