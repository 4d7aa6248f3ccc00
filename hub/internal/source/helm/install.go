package helm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	"helm.sh/helm/v3/pkg/strvals"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/messaging"
)

const (
	keptRevisions = 10
	// Pennant's charts have no hooks, so a release that is pending for this long was interrupted.
	abandonedAfter = time.Minute
)

// Release is the release of one of Pennant's own charts on one cluster. It may not exist yet.
type Release struct {
	name, namespace string
	config          *action.Configuration
	last            *release.Release
}

// OpenRelease looks up the release of charts.Hub or charts.Agent.
func OpenRelease(cluster *rest.Config, namespace, name string) (*Release, error) {
	client, err := discovery.NewDiscoveryClientForConfig(cluster)
	if err != nil {
		return nil, err
	}
	r := &Release{name: name, namespace: namespace, config: &action.Configuration{}}
	getter := restGetter{config: cluster, namespace: namespace, discovery: memory.NewMemCacheClient(client)}
	if err := r.config.Init(getter, namespace, "secret", func(string, ...any) {}); err != nil {
		return nil, err
	}
	if r.last, err = r.config.Releases.Last(name); err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, fmt.Errorf("reading release %s/%s: %w", namespace, name, err)
	}
	return r, nil
}

// Exists says whether the release has been installed, or tried.
func (r *Release) Exists() bool {
	return r.last != nil && r.last.Info.Status != release.StatusUninstalled
}

// Values returns the values that the release was last given. It is never nil.
func (r *Release) Values() map[string]any {
	if !r.Exists() || r.last.Config == nil {
		return map[string]any{}
	}
	return r.last.Config
}

// Apply installs or upgrades the release with exactly these values. It does not wait for pods.
func (r *Release) Apply(ctx context.Context, values map[string]any) error {
	embedded, err := embeddedChart(r.name)
	if err != nil {
		return err
	}
	// Helm goes on after a cancellation and leaves the release pending; the action takes only seconds.
	ctx = context.WithoutCancel(ctx)
	if !r.Exists() {
		install := action.NewInstall(r.config)
		install.ReleaseName, install.Namespace = r.name, r.namespace
		install.CreateNamespace, install.Replace = true, true
		install.DisableOpenAPIValidation = true
		_, err = install.RunWithContext(ctx, embedded, values)
		return err
	}
	if err := r.unlock(); err != nil {
		return err
	}
	upgrade := action.NewUpgrade(r.config)
	upgrade.Namespace, upgrade.MaxHistory, upgrade.ResetValues = r.namespace, keptRevisions, true
	upgrade.DisableOpenAPIValidation = true
	_, err = upgrade.RunWithContext(ctx, r.name, embedded, values)
	return err
}

// Uninstall deletes the release's objects and its history. It does not wait for pods.
func (r *Release) Uninstall() error {
	_, err := action.NewUninstall(r.config).Run(r.name)
	return err
}

func (r *Release) unlock() error {
	if !r.last.Info.Status.IsPending() {
		return nil
	}
	if time.Since(r.last.Info.LastDeployed.Time) < abandonedAfter {
		return fmt.Errorf("another install of %s began moments ago; try again in a minute", r.name)
	}
	r.last.SetStatus(release.StatusFailed, "Interrupted")
	return r.config.Releases.Update(r.last)
}

// ParseSet puts assignments in the syntax of helm's --set into values. With
// asStrings, as with --set-string, true and 1 stay text.
func ParseSet(assignments string, asStrings bool, values map[string]any) error {
	if asStrings {
		return strvals.ParseIntoString(assignments, values)
	}
	return strvals.ParseInto(assignments, values)
}

func embeddedChart(name string) (*chart.Chart, error) {
	var files []*loader.BufferedFile
	err := fs.WalkDir(charts.FS, name, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := charts.FS.ReadFile(path)
		files = append(files, &loader.BufferedFile{Name: strings.TrimPrefix(path, name+"/"), Data: data})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading chart %s: %w", name, err)
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		return nil, fmt.Errorf("loading chart %s: %w", name, err)
	}
	// The images' tag follows this build without becoming a value that a later upgrade would keep.
	loaded.Metadata.AppVersion = messaging.Version
	return loaded, nil
}

// restGetter gives Helm a cluster and a namespace, with no discovery cache on disk.
type restGetter struct {
	config    *rest.Config
	namespace string
	discovery discovery.CachedDiscoveryInterface
}

func (g restGetter) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(g.config), nil }

func (g restGetter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return g.discovery, nil
}

func (g restGetter) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(g.discovery), nil
}

func (g restGetter) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	overrides := &clientcmd.ConfigOverrides{
		ClusterInfo: clientcmdapi.Cluster{Server: g.config.Host},
		Context:     clientcmdapi.Context{Namespace: g.namespace},
	}
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), overrides)
}
