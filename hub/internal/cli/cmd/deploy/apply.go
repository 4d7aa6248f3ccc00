package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"pennant.dev/pennant/hub/internal/cli/input"
	"pennant.dev/pennant/hub/internal/cli/kube"
	"pennant.dev/pennant/hub/internal/cli/terminal"
)

type applyOptions struct {
	waiting
	files  []string
	app    appOptions
	yes    bool
	output format
}

// What applying did to an object.
const (
	created    = "created"
	configured = "configured"
	unchanged  = "unchanged"
)

// change is an object that has been applied.
type change struct {
	key        client.ObjectKey
	generation int64
	outcome    string
	rehearsal  rehearsal
}

func newChange(before, after *unstructured.Unstructured) change {
	return change{
		key: client.ObjectKeyFromObject(after), generation: after.GetGeneration(),
		outcome: outcomeOf(before, after), rehearsal: rehearsal{before, after},
	}
}

func (s *session) applyCommand() *cobra.Command {
	var o applyOptions
	cmd := &cobra.Command{
		Use:   "apply (-f FILE | NAME --chart CHART | NAME --manifests PATH)",
		Short: "Create or update Apps, from files or from a chart",
		Long: `Create or update Apps.

With -f, apply the Apps, Clusters, ClusterGrants, Secrets and ConfigMaps in files. If any is bad, none is applied.
For a ClusterGrant, also create its namespaces and the RoleBinding that lets the hub into each.

With a NAME, make an App of a chart or of manifests. What is on this machine is
uploaded to the hub. As with helm upgrade, values given here replace the App's,
and with none given it keeps those that it has. The rest of an existing App, such
as its overrides, stays as it is. It asks before it takes an App off a cluster.

Whoever may view an App can read its values. Give credentials in --secret-values, which
stores them in a Secret. The App uses that until the next --secret-values or --reset-values.`,
		Example: `  pennant apply -f web.yaml --wait

  # A chart folder or archive, on every production cluster
  pennant apply web --chart ./web --selector env=prod --values values.yaml --wait

  # A chart from a repository, which the hub fetches
  pennant apply web --repo https://charts.example.com --chart web --version 1.4.2 --all

  # Plain YAML or a kustomization, on one cluster
  pennant apply settings --manifests ./settings --cluster edge-1`,
		Args:              arguments(0, 1, "one name, or -f; note that --adopt=Resources needs its ="),
		ValidArgsFunction: s.completeArguments(appKind, false),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.check(cmd, args); err != nil {
				return misuse(cmd, "%w", err)
			}
			return s.apply(cmd.Context(), args, &o)
		},
	}
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "`file` or folder of objects, or - for standard input (repeatable)")
	o.addFlags(cmd.Flags(), false, "the Apps are Ready")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false,
		"confirm what the edit removes: Apps from clusters, or all the objects of an App")
	cmd.Flags().VarP(&o.output, "output", "o", "json or yaml")
	o.app.addFlags(cmd.Flags())
	return cmd
}

func (o *applyOptions) check(cmd *cobra.Command, args []string) error {
	switch {
	case len(o.files) == 0 && len(args) == 0:
		return errors.New("give -f FILE, or a name for the App and --chart or --manifests")
	case cmd.Flags().Changed("secret-values") && o.app.secretValues == "":
		return errors.New("--secret-values takes a file, or - for standard input")
	case len(o.files) == 0:
		return o.app.check(args[0])
	case len(args) > 0:
		return errors.New("give a name or -f, not both; a chart's values go in --values, and each file needs its own -f")
	}
	if i := slices.IndexFunc(appFlags, cmd.Flags().Changed); i >= 0 {
		return fmt.Errorf("--%s does not go with -f; write it in the file", appFlags[i])
	}
	return nil
}

func (s *session) apply(ctx context.Context, args []string, o *applyOptions) error {
	hub, err := s.hub(ctx)
	if err != nil {
		return err
	}
	apps := make([]change, 1)
	if len(args) == 0 {
		apps, err = s.proseUnless(o.output).applyFiles(ctx, hub, o)
	} else {
		apps[0], err = s.proseUnless(o.output).applyApp(ctx, hub, client.ObjectKey{Namespace: hub.Namespace, Name: args[0]}, o)
	}
	if err != nil {
		return err
	}
	var edits []rehearsal
	for _, app := range apps {
		edits = append(edits, app.rehearsal)
		if !o.yes {
			continue
		}
		if err := confirmEdit(ctx, hub, app); err != nil {
			return fmt.Errorf("confirming the edit of %s: %w", app.key.Name, err)
		}
	}
	s.warnOfUnmatched(ctx, hub, edits...)
	if o.wait {
		err = s.awaitReady(ctx, hub, apps, o.timeout)
	}
	if o.output.isData() {
		err = errors.Join(err, s.writeApplied(ctx, hub, apps, o.output))
	}
	return err
}

func (s *session) readObjects(hub *kube.Cluster, files []string) ([]input.Object, error) {
	return input.Objects(files, s.in, input.Namespace{Name: hub.Namespace, Forced: s.target.Namespace != ""})
}

// applyFiles returns the Apps that it applied. It sets o.yes if the user agrees to take Apps off clusters.
func (s *session) applyFiles(ctx context.Context, hub *kube.Cluster, o *applyOptions) ([]change, error) {
	objects, err := s.readObjects(hub, o.files)
	for _, object := range objects {
		if refusal := rehearse(ctx, hub, object.Unstructured); refusal != nil {
			err = errors.Join(err, object.Refused(refusal))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nNothing was applied", err)
	}
	confirmClusters := o.yes
	// Off a terminal, files are applied as a GitOps tool would apply them, and the hub holds what needs confirmation.
	if !o.yes && terminal.Interactive(s.in) {
		if o.yes, err = s.askAboutFiles(ctx, hub, objects); err != nil {
			return nil, err
		}
	}
	return s.applyInOrder(ctx, hub, objects, confirmClusters)
}

// applyInOrder applies Apps last, so that the hub never sees one before what it refers to. It returns the Apps.
func (s *session) applyInOrder(ctx context.Context, hub *kube.Cluster, objects []input.Object, confirmClusters bool) ([]change, error) {
	var apps []change
	for _, isApp := range []bool{false, true} {
		for _, object := range objects {
			if (object.GetKind() == "App") != isApp {
				continue
			}
			applied, err := s.applyAndBind(ctx, hub, object)
			if err != nil {
				return nil, err
			}
			s.warnOfCredentials(object.Unstructured)
			if isApp {
				apps = append(apps, applied)
			} else if confirmClusters && object.GetKind() == clusterKind.name {
				if err := confirmClusterEdit(ctx, hub, applied); err != nil {
					return nil, fmt.Errorf("confirming the edit of %s: %w", object.GetName(), err)
				}
			}
		}
	}
	return apps, nil
}

func (s *session) announce(kind, name, outcome string) {
	terminal.Linef(s.out, "%s/%s %s", strings.ToLower(kind), name, outcome)
}

// rehearse asks the API server whether it would take the object.
func rehearse(ctx context.Context, hub *kube.Cluster, object *unstructured.Unstructured) error {
	refusal := serverSideApply(ctx, hub, object.DeepCopy(), client.DryRunAll)
	if !apierrors.IsInvalid(refusal) {
		return refusal
	}
	// What clashes may be a field that applyObject will take over and remove.
	live, err := lookUp(ctx, hub, object)
	if err != nil || live == nil {
		return refusal
	}
	if patch, err := takeOver(live); err != nil || patch == nil {
		return refusal
	}
	replacement := object.DeepCopy()
	replacement.SetResourceVersion(live.GetResourceVersion())
	return hub.Update(ctx, replacement, client.DryRunAll)
}

func applyObject(ctx context.Context, hub *kube.Cluster, object *unstructured.Unstructured) (_ change, err error) {
	var live *unstructured.Unstructured
	err = retry.RetryOnConflict(patience, func() error {
		if live, err = lookUp(ctx, hub, object); err != nil || live == nil {
			return err
		}
		patch, err := takeOver(live)
		if err != nil || patch == nil {
			return err
		}
		return hub.Patch(ctx, live, client.RawPatch(types.JSONPatchType, patch))
	})
	if err != nil {
		return change{}, err
	}
	applied := object.DeepCopy()
	if err := serverSideApply(ctx, hub, applied); err != nil {
		return change{}, err
	}
	return newChange(live, applied), nil
}

// applyManagers are the field managers whose fields a file replaces.
var applyManagers = sets.New(kube.FieldManager, "kubectl-client-side-apply")

// takeOver returns a patch, or nil, that makes apply the owner of what `kubectl apply`
// and `pennant apply NAME` wrote. Only then does leaving a field out of a file remove it.
func takeOver(live *unstructured.Unstructured) ([]byte, error) {
	return csaupgrade.UpgradeManagedFieldsPatch(live, applyManagers, kube.FieldManager)
}

// lookUp returns the stored counterpart of an object, or nil.
func lookUp(ctx context.Context, hub *kube.Cluster, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	if err := hub.Get(ctx, client.ObjectKeyFromObject(object), live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if live.GetDeletionTimestamp() != nil {
		return nil, fmt.Errorf("%s %s is being deleted; apply it again once it has gone", live.GetKind(), live.GetName())
	}
	return live, nil
}

// outcomeOf does not go by resourceVersion, which the hub's status writes also move.
func outcomeOf(before, after *unstructured.Unstructured) string {
	if before == nil {
		return created
	}
	written := func(object *unstructured.Unstructured) []any {
		return []any{object.GetLabels(), object.GetAnnotations(), object.Object["spec"], object.Object["data"], object.Object["binaryData"]}
	}
	if equality.Semantic.DeepEqual(written(before), written(after)) {
		return unchanged
	}
	return configured
}

// patience outlasts a hub that writes an App's status many times a second.
var patience = wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Jitter: 1}
