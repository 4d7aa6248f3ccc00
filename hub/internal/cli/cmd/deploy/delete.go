package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/report"
	"pennant.dev/pennant/hub/internal/cli/terminal"
	"pennant.dev/pennant/hub/internal/removal"
)

type deleteOptions struct {
	waiting
	files []string
	yes   bool

	unclaimed bool
	clusters  []string
}

func (s *session) deleteCommand() *cobra.Command {
	var o deleteOptions
	cmd := &cobra.Command{
		Use:   "delete ([app | cluster | token] NAME... | -f FILE)",
		Short: "Uninstall Apps, or revoke clusters and tokens",
		Long: `Delete Apps, which uninstalls them from every cluster. A silent cluster does so on its return.
Their data stays unless the App sets removal.deleteData: volumes, claims, snapshots, CRDs, namespaces and the
objects that own any. Of an operator's resources, those with keep: false are deleted, and one with no keep blocks.

Deleting a cluster revokes its agent, and leaves its workloads running.`,
		Example: `  pennant delete web --yes --wait
  pennant delete -f web.yaml
  pennant delete cluster edge-3
  pennant delete old-web --unclaimed --cluster edge-1`,
		ValidArgsFunction: s.completeKindThenNames(&appKind, "app", "cluster", "token"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if (len(args) == 0) == (len(o.files) == 0) {
				return misuse(cmd, "give the name of an App, or else -f FILE")
			}
			if o.unclaimed != (len(o.clusters) > 0) || o.unclaimed && len(args) != 1 {
				return misuse(cmd, "write NAME --unclaimed --cluster CLUSTER; to take an App off one cluster, change its spec.clusters")
			}
			return s.delete(cmd.Context(), args, &o)
		},
	}
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "`file` or folder of objects, or - for standard input (repeatable)")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask first")
	cmd.Flags().BoolVar(&o.unclaimed, "unclaimed", false, "uninstall what a cluster runs under this name, though no App asks for it")
	cmd.Flags().StringSliceVar(&o.clusters, "cluster", nil, "with --unclaimed, the `name` of the cluster (repeatable)")
	o.addFlags(cmd.Flags(), false, "every connected cluster has uninstalled the Apps")
	return cmd
}

func (s *session) delete(ctx context.Context, args []string, o *deleteOptions) error {
	hub, err := s.hub(ctx)
	if err != nil {
		return err
	}
	if o.unclaimed {
		return s.deleteUnclaimed(ctx, hub, args[0], o)
	}
	objects, err := s.doomed(hub, args, o.files)
	if err != nil {
		return err
	}
	var effects, granted []string
	for _, object := range objects {
		if err := hub.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return notFound(err, object.GetKind(), client.ObjectKeyFromObject(object))
		}
		effects = append(effects, effectOfDeleting(object))
		granted = append(granted, teamNamespaces(object)...)
		if !o.yes && object.GetKind() == appKind.name {
			s.sayDataOf(typedApp(object))
		}
	}
	if !o.yes {
		if err := s.confirm(ctx, effects); err != nil {
			return err
		}
	}

	var apps []*unstructured.Unstructured
	// An agent can order only the removals that it has heard of.
	for _, object := range dependantsFirst(objects, mayNeed) {
		// What the user agreed to is this object, not one made under its name since.
		if err := hub.Delete(ctx, object.DeepCopy(), client.Preconditions{UID: new(object.GetUID())}); client.IgnoreNotFound(err) != nil {
			return err
		}
		s.announce(object.GetKind(), object.GetName(), "deleted")
		if object.GetKind() != appKind.name {
			continue
		}
		apps = append(apps, object)
		// Confirming comes second, so that a refused deletion leaves no confirmation lying about.
		if err := confirmDeletion(ctx, hub, object); apierrors.IsForbidden(err) {
			s.say("warning: you may not patch %s. If it is on more clusters than its removal.confirmAbove, it stays until someone who may deletes it again.", object.GetName())
		} else if err != nil {
			return fmt.Errorf("confirming the deletion of %s: %w", object.GetName(), err)
		}
	}
	if err := s.unbindHub(ctx, hub, granted); err != nil || !o.wait {
		return err
	}
	return s.awaitRemoval(ctx, hub, apps, o.timeout)
}

// doomed returns the objects that the command line names.
func (s *session) doomed(hub *kube.Cluster, args, files []string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	if len(files) > 0 {
		read, err := s.readObjects(hub, files)
		for _, object := range read {
			objects = append(objects, object.Unstructured)
		}
		return objects, err
	}
	all := appKind
	if named, ok := kindNamed(args[0]); ok && len(args) > 1 {
		all, args = named, args[1:]
	}
	for _, name := range args {
		k, known := all, true
		if word, rest, ok := strings.Cut(name, "/"); ok {
			k, known = kindNamed(word)
			name = rest
		}
		if !known || k == revisionKind {
			return nil, errors.New("delete takes apps, clusters, grants and tokens; for an App in another namespace, use -n")
		}
		objects = append(objects, k.object(hub.Namespace, name))
	}
	return objects, nil
}

func effectOfDeleting(object *unstructured.Unstructured) string {
	switch object.GetKind() {
	case appKind.name:
		app := typedApp(object)
		clusters := report.Count(int(cmp.Or(app.Status.Summary, &fleetv1.Summary{}).Selected), "cluster")
		if app.Spec.Removal != nil && app.Spec.Removal.Policy == fleetv1.RemovalKeep {
			return fmt.Sprintf("delete %s, and leave it running, unclaimed, on %s", app.Name, clusters)
		}
		return effectOfUninstalling(app, clusters)
	case clusterKind.name:
		return fmt.Sprintf("revoke cluster %s, leaving its workloads running", object.GetName())
	case templateKind.name:
		return fmt.Sprintf("delete AccessTemplate %s, and revoke all access that it has granted", object.GetName())
	case requestKind.name:
		return fmt.Sprintf("revoke AccessRequest %s, and erase its record", object.GetName())
	case grantKind.name:
		return fmt.Sprintf("withdraw grant %s, leaving its Apps' workloads running", object.GetName())
	default:
		return fmt.Sprintf("delete %s %s", object.GetKind(), object.GetName())
	}
}

func effectOfUninstalling(app *fleetv1.App, clusters string) string {
	effect := fmt.Sprintf("uninstall %s from %s", app.Name, clusters)
	switch {
	case app.Spec.Removal != nil && app.Spec.Removal.DeleteData:
		return effect + ", and delete its data"
	case removal.DeletesResources(&app.Spec.Content):
		return effect + ", and delete its resources that have keep: false"
	}
	return effect
}

// sayDataOf says, ahead of a prompt, what uninstalling an App deletes and keeps.
func (s *session) sayDataOf(app *fleetv1.App) {
	if terms := cmp.Or(app.Spec.Removal, &fleetv1.Removal{}); terms.Policy != fleetv1.RemovalKeep {
		s.say("%s: %s.", app.Name, removal.Describe(&app.Spec.Content, terms.DeleteData))
	}
}

func (s *session) confirm(ctx context.Context, effects []string) error {
	all := strings.Join(effects, "; ")
	if !terminal.Interactive(s.in) {
		return fmt.Errorf("this would %s; add --yes to go ahead, as there is no terminal to ask on", all)
	}
	if !terminal.Confirm(ctx, s.in, s.log, fmt.Sprintf("This will %s. Go ahead?", all)) {
		return errors.New("nothing was changed")
	}
	return nil
}

func (s *session) awaitRemoval(ctx context.Context, hub *kube.Cluster, apps []*unstructured.Unstructured, timeout time.Duration) error {
	clusters := &clusterView{hub: hub}
	removals := make([]report.Removal, len(apps))
	listedSince := make([]bool, len(apps))
	var lingering client.Object
	err := s.await(ctx, timeout, func(ctx context.Context) (string, error) {
		for i, app := range apps {
			live := appKind.object("", "")
			err := hub.Get(ctx, client.ObjectKeyFromObject(app), live)
			if client.IgnoreNotFound(err) != nil {
				return "", err
			}
			gone := live.GetUID() != app.GetUID()
			// The last word on which clusters are silent must come from after the App has gone.
			update := clusters.refresh
			if gone && !listedSince[i] {
				update = clusters.list
			}
			if err := update(ctx); err != nil {
				return "", err
			}
			listedSince[i] = gone
			reference := agentv1.AppReference{Namespace: app.GetNamespace(), Name: app.GetName()}
			uid, _ := typedApp(app).Lineage()
			if removals[i] = report.JudgeRemoval(reference, uid, gone, clusters.items); !removals[i].Done {
				lingering = app
				return removals[i].Text, nil
			}
		}
		return "", nil
	})
	if timedOut(err) && lingering != nil {
		return fmt.Errorf("%w\nThe removal goes on. See: %s", err, s.suggestFor(hub, "explain", lingering))
	} else if err != nil {
		return err
	}
	for _, each := range removals {
		s.say("%s", each.Text)
	}
	return nil
}

// notFound rewords a missing object, and passes any other error on.
func notFound(err error, kindName string, key client.ObjectKey) error {
	if !apierrors.IsNotFound(err) {
		return err
	}
	missing := fmt.Sprintf("there is no %s %q", kindName, key.Name)
	k, listed := kindNamed(kindName)
	list := "pennant get " + k.short + "s"
	if key.Namespace != "" {
		missing += " in namespace " + key.Namespace
		list += " -A"
	}
	if !listed {
		return errors.New(missing)
	}
	return fmt.Errorf("%s; '%s' lists those there are", missing, list)
}
