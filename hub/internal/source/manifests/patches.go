package manifests

import (
	"io/fs"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/hub/internal/source/fault"
)

const (
	// largePatch is the size from which a patch's targets are counted, which costs a second build of the resources.
	largePatch = 32 << 10
	// maxPatched limits a patch's size times its targets. It is well above maxSize, since not all of a patch reaches the output.
	maxPatched = 5 * maxSize
)

// checkPatchTargets refuses a large patch that has many targets. Kustomize parses a patch's
// values again for each target, and so would reach the time limit before the limit on its output.
func (s *sandbox) checkPatchTargets(name string, k *types.Kustomization) (err error) {
	var resources resmap.ResMap
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Kustomize still acts on the deprecated field
		size := int64(len(patch.Patch))
		if info, err := fs.Stat(s.builder.tree, locate(path.Dir(name), patch.Path)); err == nil && patch.Path != "" {
			size = info.Size()
		}
		// A second build would disturb a custom OpenAPI schema, which is global.
		if patch.Target == nil || size < largePatch || s.ownSchema {
			continue
		}
		if resources == nil {
			if resources, err = s.buildResources(name, k); resources == nil {
				return err
			}
		}
		targets, _ := resources.Select(*patch.Target) // the real build reports a bad selector
		if size*int64(len(targets)) > maxPatched {
			return fault.TooLarge("%s: a patch of %d KiB targets %d objects, which is over the limit of %d MiB in all; "+
				"narrow its target, or make it smaller", name, size>>10, len(targets), maxPatched>>20)
		}
	}
	return nil
}

// buildResources builds a kustomization's resources alone. If Kustomize fails, it returns nil, and the real build says why.
func (s *sandbox) buildResources(name string, k *types.Kustomization) (resmap.ResMap, error) {
	text, err := yaml.Marshal(types.Kustomization{Resources: k.Resources})
	if err != nil || slices.Contains(s.counting, name) { // the real build reports a cycle of bases
		return nil, err
	}
	trial := newSandbox(&builder{tree: s.builder.tree})
	trial.counting, trial.resourcesOnly = append(slices.Clone(s.counting), name), text
	resources, _ := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(trial, "/"+path.Dir(name))
	if trial.ownSchema {
		openapi.ResetOpenAPI()
	}
	if trial.refusal != nil {
		return nil, trial.refusal
	}
	return resources, nil
}
