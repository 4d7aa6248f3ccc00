package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"pennant.dev/pennant/hub/internal/cli/input"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/helm"
	"pennant.dev/pennant/messaging"
)

// setupOptions are those that install and join share.
type setupOptions struct {
	waiting
	registry string
	values   input.Values
	// earlier, if set, stands in for the release's values.
	earlier map[string]any
}

func (o *setupOptions) addFlags(flags *pflag.FlagSet, until string) {
	o.waiting.addFlags(flags, true, until)
	o.values.AddFlags(flags)
	flags.StringVar(&o.registry, "registry", "", "where the images are: the `REGISTRY` given to 'make images'")
}

// setup is one of Pennant's own charts, about to be installed or upgraded on a cluster.
type setup struct {
	chart, namespace string
	cluster          *kube.Cluster
	release          *helm.Release
	// values are the release's earlier ones, with the command line's over them.
	values map[string]any
}

func (s *session) prepare(ctx context.Context, cluster *kube.Cluster, chart string, o *setupOptions) (*setup, error) {
	namespace := s.target.Namespace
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
	if o.earlier == nil {
		o.earlier = release.Values()
	}
	values, err := o.values.Over(o.earlier, s.in)
	if err != nil {
		return nil, err
	}
	p := &setup{chart: chart, namespace: namespace, cluster: cluster, release: release}
	// Helm's templates take a json.Number for text, in which 0 is true.
	encoded, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(encoded, &p.values); err != nil {
		return nil, err
	}
	if o.registry != "" {
		p.useRegistry(o.registry)
	}
	return p, nil
}

func (p *setup) useRegistry(registry string) {
	child(p.values, "image")["repository"] = strings.TrimSuffix(registry, "/") + "/" + p.chart
}

// text returns a value that is a string, or "".
func (p *setup) text(path ...string) string {
	value, _, _ := unstructured.NestedString(p.values, path...) // the chart's schema refuses another type
	return value
}

func (p *setup) requireImage() error {
	if p.text("image", "repository") != "" {
		return nil
	}
	return fmt.Errorf(`no image is published, so --registry must say where yours are. In Pennant's source folder:
  make images REGISTRY=registry.example.com/pennant PUSH=true
then add --registry registry.example.com/pennant. On kind, no registry is needed:
  make images REGISTRY=localhost && kind load docker-image localhost/%s:%s
then add --registry localhost`, p.chart, messaging.Version)
}

func (s *session) applySetup(ctx context.Context, p *setup) error {
	done := "Installed"
	if p.release.Exists() {
		done = "Upgraded"
	}
	if err := p.release.Apply(ctx, p.values); err != nil {
		return fmt.Errorf("installing %s on %s: %w", p.chart, p.cluster.Name, err)
	}
	s.say("%s %s %s in namespace %s of %s.", done, p.chart, messaging.Version, p.namespace, p.cluster.Name)
	return nil
}

// starting says what keeps the program from running, or "".
func (p *setup) starting(ctx context.Context) (string, error) {
	trouble, err := p.cluster.Starting(ctx, p.namespace, p.chart)
	if trouble != "" {
		trouble = "waiting for " + p.chart + ": " + trouble
	}
	return trouble, err
}

// withLogHint adds to a timeout where to look next.
func (p *setup) withLogHint(err error) error {
	if !timedOut(err) {
		return err
	}
	return fmt.Errorf("%w\nIt stays installed, and this command is safe to run again. For its log, run on %s:\n  kubectl --namespace %s logs deployment/%s",
		err, p.cluster.Name, p.namespace, p.chart)
}
