// Package crd installs the CustomResourceDefinitions that the hub and the agent carry in their binaries.
package crd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const (
	// annotationVersion holds the version of the program that last wrote a CRD.
	annotationVersion = "pennant.dev/version"

	establishTimeout = time.Minute
)

// ErrNamesTaken means that a CRD cannot be served, because another CRD in its group has one of its names.
var ErrNamesTaken = errors.New("another CRD has taken its names")

// Definition is a CustomResourceDefinition.
type Definition = apiextensionsv1.CustomResourceDefinition

// Read returns the definitions in the folder crds of files.
func Read(files fs.FS) ([]*Definition, error) {
	names, err := fs.Glob(files, "crds/*.yaml")
	if err != nil {
		return nil, err
	}
	var crds []*Definition
	for _, name := range names {
		crd := &Definition{}
		data, err := fs.ReadFile(files, name)
		if err == nil {
			err = yaml.UnmarshalStrict(data, crd)
		}
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
		// With the server's defaults filled in, it can be compared with a stored one.
		apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&crd.Spec)
		crds = append(crds, crd)
	}
	return crds, nil
}

// Ensure creates or updates CRDs, and waits until they are Established. It
// leaves alone those that are current, and those that a newer version wrote.
func Ensure(ctx context.Context, c client.Client, crds []*Definition, ownVersion string) error {
	for _, crd := range crds {
		// Another replica may be creating it too.
		err := retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() error {
			if err := Update(ctx, c, crd, ownVersion); !apierrors.IsNotFound(err) {
				return err
			}
			return create(ctx, c, crd.DeepCopy(), ownVersion)
		})
		if err != nil {
			return fmt.Errorf("applying CRD %s: %w", crd.Name, err)
		}
	}
	for _, crd := range crds {
		if err := awaitEstablished(ctx, c, crd.Name); err != nil {
			return fmt.Errorf("waiting for CRD %s: %w", crd.Name, err)
		}
	}
	return nil
}

// create uses server-side apply, because a role that names the CRDs, as the hub's does, allows no POST.
// Each version is its own field manager, so a CRD that another version has just created is a conflict.
func create(ctx context.Context, c client.Client, crd *Definition, ownVersion string) error {
	metav1.SetMetaDataAnnotation(&crd.ObjectMeta, annotationVersion, ownVersion)
	body, err := json.Marshal(crd)
	if err != nil {
		return err
	}
	return c.Patch(ctx, crd, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner("pennant-"+ownVersion))
}

// Update makes an existing CRD match the wanted one, unless a newer version wrote it.
func Update(ctx context.Context, c client.Client, wanted *Definition, ownVersion string) error {
	// The API server is still filling in the status of a new CRD, which conflicts.
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live := &Definition{}
		if err := c.Get(ctx, client.ObjectKeyFromObject(wanted), live); err != nil {
			return err
		}
		writer := live.Annotations[annotationVersion]
		if Newer(writer, ownVersion) || writer == ownVersion && equality.Semantic.DeepEqual(live.Spec, wanted.Spec) {
			return nil
		}
		patch := client.MergeFromWithOptions(live.DeepCopy(), client.MergeFromWithOptimisticLock{})
		metav1.SetMetaDataAnnotation(&live.ObjectMeta, annotationVersion, ownVersion)
		wanted.Spec.DeepCopyInto(&live.Spec)
		return c.Patch(ctx, live, patch)
	})
}

// Newer compares two versions of Pennant. It is false if either is not a semantic version, as in a build from source.
func Newer(theirs, ours string) bool {
	theirVersion, theirErr := version.ParseSemantic(theirs)
	ourVersion, ourErr := version.ParseSemantic(ours)
	return theirErr == nil && ourErr == nil && theirVersion.GreaterThan(ourVersion)
}

func awaitEstablished(ctx context.Context, c client.Reader, name string) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, establishTimeout, true, func(ctx context.Context) (bool, error) {
		crd := &Definition{}
		if err := c.Get(ctx, client.ObjectKey{Name: name}, crd); err != nil {
			return false, err
		}
		if apihelpers.IsCRDConditionFalse(crd, apiextensionsv1.NamesAccepted) {
			return false, fmt.Errorf("%w: %s", ErrNamesTaken, apihelpers.FindCRDCondition(crd, apiextensionsv1.NamesAccepted).Message)
		}
		return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established), nil
	})
}
