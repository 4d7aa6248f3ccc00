package manifests

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"pennant.dev/pennant/hub/internal/source/fault"
)

// remote matches all that Kustomize would fetch with HTTP or with the git
// program. It has no switch for either, so such references are refused first.
var remote = regexp.MustCompile(`(?i)^(https?:|ssh://|file://|git::|github\.com[/:]|[a-z][-a-z0-9]*@)`)

// references is what a kustomization, or the configuration of a plugin, refers to.
type references struct {
	// documents are folders, and files that Kustomize reads as YAML.
	documents []string
	// inline is YAML given in place.
	inline []string
	// data are files that generators copy as they are.
	data []string
}

func (s *sandbox) checkKustomization(name string, data []byte) error {
	k, err := s.readKustomization(data)
	if err != nil {
		return fault.Invalid("%s: %w", name, err)
	}
	if len(k.HelmCharts) > 0 {
		return fault.Invalid("%s: helmCharts is not supported; give the chart an App of its own", name)
	}
	s.ownSchema = s.ownSchema || len(k.OpenAPI) > 0

	refs := references{documents: slices.Concat(k.Resources, k.Components, k.Crds, k.Configurations, []string{k.OpenAPI["path"]})}
	//nolint:staticcheck // Kustomize still acts on the deprecated fields
	refs.addPatches(slices.Concat(k.Patches, k.PatchesJson6902), k.PatchesStrategicMerge, k.Replacements)
	for _, generator := range k.ConfigMapGenerator {
		refs.addData(generator.KvPairSources)
	}
	for _, generator := range k.SecretGenerator {
		refs.addData(generator.KvPairSources)
	}
	folder := path.Dir(name)
	for _, plugin := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		if err := s.addPlugin(&refs, folder, plugin); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if err := s.check(folder, refs); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return s.checkPatchTargets(name, k)
}

// readKustomization reads as Kustomize does, but refuses duplicate keys and gives lines.
func (s *sandbox) readKustomization(data []byte) (*types.Kustomization, error) {
	documents, err := s.parse(data)
	if err != nil {
		return nil, err
	}
	var k types.Kustomization
	if err := k.Unmarshal(data); err != nil {
		if encoded, jsonErr := yaml.YAMLToJSON(data); jsonErr == nil && len(documents) > 0 {
			unknown, _ := strictjson.UnmarshalStrict(encoded, &types.Kustomization{}, strictjson.DisallowUnknownFields)
			if field, ok := errors.AsType[strictjson.FieldError](errors.Join(unknown...)); ok {
				return nil, fmt.Errorf("line %d: %w; correct or remove it", documents[0].Line(field.FieldPath()), field)
			}
		}
		return nil, err
	}
	k.FixKustomization()
	return &k, nil
}

func (r *references) addPatches(patches []types.Patch, merges []types.PatchStrategicMerge, replacements []types.ReplacementField) {
	for _, patch := range patches {
		r.documents, r.inline = append(r.documents, patch.Path), append(r.inline, patch.Patch)
	}
	for _, merge := range merges { // a file's name, or the patch itself
		r.documents, r.inline = append(r.documents, string(merge)), append(r.inline, string(merge))
	}
	for _, replacement := range replacements {
		r.documents = append(r.documents, replacement.Path)
	}
}

func (r *references) addData(sources types.KvPairSources) {
	r.data = append(append(r.data, sources.EnvSources...), sources.EnvSource)
	for _, source := range sources.FileSources {
		r.data = append(r.data, source[strings.Index(source, "=")+1:])
	}
}

// pluginConfig has every field by which a built-in plugin names a file.
type pluginConfig struct {
	types.KvPairSources `json:",inline"`

	Path           string                      `json:"path"`
	Paths          []types.PatchStrategicMerge `json:"paths"`
	Patch          string                      `json:"patch"`
	Patches        string                      `json:"patches"`
	TargetFilePath string                      `json:"targetFilePath"`
	Replacements   []types.ReplacementField    `json:"replacements"`
}

// addPlugin reads a plugin's configuration, given in place or as a file. A folder
// will not do: its own kustomization could rewrite the paths after they are checked.
func (s *sandbox) addPlugin(refs *references, folder, entry string) error {
	if err := refuseRemote(entry); err != nil {
		return err
	}
	name := locate(folder, entry)
	if _, err := fs.Stat(s.builder.tree, name); err != nil {
		return s.addConfigs(refs, entry, []byte(entry))
	}
	// Kustomize would take such a name for the configuration itself.
	if strings.ContainsAny(entry, ":{[") {
		return fault.Invalid("%.40q is both YAML and the name of a file; rename the file", entry)
	}
	text, err := s.builder.read(name)
	if err != nil {
		return fmt.Errorf("generators, transformers and validators must be files or inline: %w", err)
	}
	return s.addConfigs(refs, entry, text)
}

func (s *sandbox) addConfigs(refs *references, entry string, text []byte) error {
	if _, err := s.parse(text); err != nil {
		return fault.Invalid("the plugin in %.40q: %w", entry, err)
	}
	configs, err := provider.NewDefaultDepProvider().GetResourceFactory().SliceFromBytes(text)
	if err != nil {
		return fault.Invalid("%.40q is neither a plugin's configuration nor a file that holds one", entry)
	}
	for _, resource := range configs {
		var config pluginConfig
		encoded, err := resource.AsYAML()
		if err != nil || resource.GetApiVersion() != "builtin" || yaml.Unmarshal(encoded, &config) != nil {
			return fault.Invalid("%.40q: only Kustomize's built-in plugins (apiVersion: builtin) are run", entry)
		}
		refs.addData(config.KvPairSources)
		patches := []types.Patch{{Path: config.Path, Patch: config.Patch}, {Path: config.TargetFilePath, Patch: config.Patches}}
		refs.addPatches(patches, config.Paths, config.Replacements)
	}
	return nil
}

func (s *sandbox) check(folder string, refs references) error {
	// Data is never cloned, and may well be called logo@2x.png.
	downloads := slices.DeleteFunc(refs.data, func(name string) bool { return !strings.Contains(name, ":") })
	for _, reference := range slices.Concat(refs.documents, downloads) {
		if err := refuseRemote(reference); err != nil {
			return err
		}
		if !fs.ValidPath(path.Join(folder, reference)) {
			return fault.Invalid("%.200q leads out of the repository; copy it in", reference)
		}
	}
	for _, text := range refs.inline {
		if _, err := s.parse([]byte(text)); err != nil {
			return fault.Invalid("a patch: %w", err)
		}
	}
	for _, reference := range refs.documents {
		name := locate(folder, reference)
		if info, err := fs.Stat(s.builder.tree, name); err != nil || !info.Mode().IsRegular() {
			continue
		} else if info.Size() > maxSize {
			return errTooLarge
		}
		data, err := fs.ReadFile(s.builder.tree, name)
		if err == nil {
			_, err = s.parse(data)
		}
		if err != nil {
			return fault.Invalid("%s: %w", name, err)
		}
	}
	return nil
}

func refuseRemote(reference string) error {
	if remote.MatchString(reference) {
		return fault.Invalid("%.200q is remote, and a kustomization may not reach the network; "+
			"copy it in, or run 'kustomize localize'", withoutUser(reference))
	}
	return nil
}

var userInfo = regexp.MustCompile(`//[^/]*@`)

func withoutUser(reference string) string { return userInfo.ReplaceAllString(reference, "//") }

func locate(folder, reference string) string {
	if path.IsAbs(reference) {
		return inTree(reference)
	}
	return inTree(path.Join(folder, reference))
}
