// Package install installs and upgrades Pennant's own charts, those of the hub and the agent.
package install

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/hub/internal/cli/input"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/session"
	"pennant.dev/pennant/hub/internal/source/helm"
	"pennant.dev/pennant/messaging"
)

// Options are the flags that install, join and restore share.
type Options struct {
	session.WaitOptions
	registry string
	values   input.Values
	// earlier, if set, stands in for the release's values.
	EarlierValues map[string]any
}

// AddFlags adds --wait, --timeout, --registry and the values flags. until completes "wait until…".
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

// Prepare opens the release of charts.Hub or charts.Agent, and works out its new values. It writes nothing.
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
	r := &Release{chart: chart, namespace: namespace, cluster: cluster, Helm: release}
	// Helm's templates take a json.Number for text, in which 0 is true.
	encoded, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(encoded, &r.Values); err != nil {
		return nil, err
	}
	if o.registry != "" {
		r.UseRegistry(o.registry)
	}
	return r, nil
}

// UseRegistry takes the image from a registry.
func (r *Release) UseRegistry(registry string) {
	input.Submap(r.Values, "image")["repository"] = strings.TrimSuffix(registry, "/") + "/" + r.chart
}

// Text returns a value that is a string, or "".
func (r *Release) Text(path ...string) string {
	value, _, _ := unstructured.NestedString(r.Values, path...) // the chart's schema refuses another type
	return value
}

// RequireImage fails, and says how to build an image, if the values name none.
func (r *Release) RequireImage() error {
	if r.Text("image", "repository") != "" {
		return nil
	}
	return fmt.Errorf(`no image is published, so --registry must say where yours are. In Pennant's source folder:
  make images REGISTRY=registry.example.com/pennant PUSH=true
then add --registry registry.example.com/pennant. On kind, no registry is needed:
  make images REGISTRY=localhost && kind load docker-image localhost/%s:%s
then add --registry localhost`, r.chart, messaging.Version)
}

// Apply installs or upgrades a release.
func Apply(ctx context.Context, s *session.Session, r *Release) error {
	done := "Installed"
	if r.Helm.Exists() {
		done = "Upgraded"
	}
	if err := r.Helm.Apply(ctx, r.Values); err != nil {
		return fmt.Errorf("installing %s on %s: %w", r.chart, r.cluster.Name, err)
	}
	s.Say("%s %s %s in namespace %s of %s.", done, r.chart, messaging.Version, r.namespace, r.cluster.Name)
	return nil
}

// Starting says what keeps the program from running, or "".
func (r *Release) Starting(ctx context.Context) (string, error) {
	problem, err := r.cluster.Starting(ctx, r.namespace, r.chart)
	if problem != "" {
		problem = "waiting for " + r.chart + ": " + problem
	}
	return problem, err
}

// WithLogHint adds to a timeout where to look next.
func (r *Release) WithLogHint(err error) error {
	if !session.TimedOut(err) {
		return err
	}
	return fmt.Errorf("%w\nIt stays installed, and this command is safe to run again. "+
		"For its log, run on %s:\n  kubectl --namespace %s logs deployment/%s",
		err, r.cluster.Name, r.namespace, r.chart)
}

// HubOptions are the flags that install and restore share.
type HubOptions struct {
	Options
	Addresses []string
}

// PrepareHub checks all that can be checked before anything is written.
func PrepareHub(ctx context.Context, s *session.Session, cluster *kube.Cluster, o *HubOptions) (*Release, error) {
	for _, address := range o.Addresses {
		if _, err := messaging.ParseAddress(address); err != nil {
			return nil, fmt.Errorf("--address: %w", err)
		}
	}
	hub, err := Prepare(ctx, s, cluster, charts.Hub, &o.Options)
	if err != nil {
		return nil, err
	}
	if len(o.Addresses) > 0 {
		if err := unstructured.SetNestedStringSlice(hub.Values, o.Addresses, "addresses"); err != nil {
			return nil, err
		}
	}
	if hub.Values["addresses"] == nil {
		return nil, errors.New("--address must say where agents will reach the hub, as in --address wss://hub.example.com")
	}
	return hub, hub.RequireImage()
}

// StartHub applies the hub's release, waits for its pods, and says where agents' connections must lead.
func StartHub(ctx context.Context, s *session.Session, hub *Release, o session.WaitOptions) error {
	if err := Apply(ctx, s, hub); err != nil {
		return err
	}
	if o.Wait {
		if err := s.Await(ctx, o.Timeout, hub.Starting); err != nil {
			return hub.WithLogHint(err)
		}
	}
	return describeRoute(ctx, s, hub)
}

// StopHub applies a release with no replicas. A backup that is taken once it has returned misses no write of the hub's.
func StopHub(ctx context.Context, s *session.Session, hub *Release, o session.WaitOptions) error {
	if err := Apply(ctx, s, hub); err != nil || !o.Wait {
		return err
	}
	err := s.Await(ctx, o.Timeout, func(ctx context.Context) (string, error) { return hub.cluster.Stopping(ctx, hub.namespace, hub.chart) })
	if err == nil {
		s.Say("The hub has stopped, and workloads keep running. To start it, run: %s", s.Suggest("install --set replicas=1"))
	}
	return err
}

// describeRoute names the one thing that the chart cannot arrange: that the addresses lead to the Service.
func describeRoute(ctx context.Context, s *session.Session, hub *Release) error {
	var service corev1.Service
	if err := hub.cluster.Get(ctx, client.ObjectKey{Namespace: hub.namespace, Name: hub.chart}, &service); err != nil {
		return fmt.Errorf("reading the hub's Service: %w", err)
	}
	port := service.Spec.Ports[0]
	route := fmt.Sprintf("port %d of Service %s (%s)", port.Port, service.Name, service.Spec.Type)
	if ingress := service.Status.LoadBalancer.Ingress; len(ingress) > 0 {
		route = fmt.Sprintf("port %d of the load balancer at %s%s", port.Port, ingress[0].Hostname, ingress[0].IP)
	} else if service.Spec.Type == corev1.ServiceTypeNodePort {
		route = fmt.Sprintf("port %d of a node", port.NodePort)
	}
	if urls, _, _ := unstructured.NestedStringSlice(hub.Values, "nats", "urls"); len(urls) > 0 {
		route = "the WebSocket port of the NATS servers"
	}
	addresses, _, _ := unstructured.NestedStringSlice(hub.Values, "addresses") // the chart's schema has passed them
	s.Say("Agents will dial %s, which must lead to %s.", strings.Join(addresses, " or "), route)
	return nil
}
