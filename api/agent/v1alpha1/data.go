package v1alpha1

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// DataKinds hold data themselves, or contain objects that may. Only deleteData deletes an object of these kinds.
// An object may depend on those of the kinds after its own, as a claim does on its volume.
var DataKinds = []schema.GroupKind{
	{Kind: "PersistentVolumeClaim"},
	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"},
	{Kind: "PersistentVolume"},
	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshotContent"},
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"},
	{Kind: "Namespace"},
}

// IsDataKind says whether a kind is one of DataKinds.
func IsDataKind(kind schema.GroupKind) bool { return slices.Contains(DataKinds, kind) }
