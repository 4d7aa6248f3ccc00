package manifests

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"pennant.dev/pennant/hub/internal/content/document"
	"pennant.dev/pennant/hub/internal/source/fault"
)

// maxPlaces is the most files that an error offers as its origin.
const maxPlaces = 3

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

func (b *builder) kustomize(folder string) error {
	files := newSandbox(b)
	defer func() {
		if files.ownSchema {
			openapi.ResetOpenAPI()
		}
	}()

	objects, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, "/"+folder)
	if files.refusal != nil {
		return files.refusal
	}
	if err != nil {
		return fault.Invalid("building the kustomization in %q: %w", folder, err)
	}
	// Patched objects share their strings, so the output can be far larger than the memory that they take.
	var built []byte
	for i, object := range objects.Resources() {
		text, err := object.AsYAML()
		if err != nil {
			return fault.Invalid("building the kustomization in %q: %s: %w", folder, object.CurId(), err)
		}
		if i > 0 {
			built = append(built, "---\n"...)
		}
		if built = append(built, text...); len(built) > maxSize {
			return errTooLarge
		}
	}
	return files.traceToInput(b.stream.add("the output of the kustomization in "+folder, built))
}

// traceToInput makes an error about a field of Kustomize's output name the file that the field came from, if that can be found.
func (s *sandbox) traceToInput(err error) error {
	var pattern string
	var cause error
	if encrypted, ok := errors.AsType[*document.EncryptedError](err); ok {
		pattern, cause = regexp.QuoteMeta(encrypted.Ciphertext), encrypted
	} else if unknown, ok := errors.AsType[*unknownFieldError](err); ok {
		key := regexp.QuoteMeta(unknown.field[strings.LastIndex(unknown.field, ".")+1:])
		pattern, cause = `(?m)\b`+key+`["']?\s*:|/`+key+`["']?\s*(,|$)`, unknown // a key, or the end of a JSON patch's path
	} else {
		return err
	}
	search, invalid := regexp.Compile(pattern)
	if invalid != nil {
		return err
	}
	var places []string
	for _, name := range slices.Sorted(maps.Keys(s.inputs)) {
		if at := search.FindIndex(s.inputs[name]); at != nil {
			places = append(places, fmt.Sprintf("%s: line %d", name, 1+bytes.Count(s.inputs[name][:at[0]], []byte("\n"))))
		}
	}
	// A key that is merely misplaced also occurs where it belongs.
	if len(places) == 0 || len(places) > maxPlaces {
		return err
	}
	return fault.Invalid("%s: %w", strings.Join(places, ", or "), cause)
}

// sandbox is all that Kustomize sees: the builder's tree at /, with each
// kustomization checked as it is read. A build calls only the two methods below;
// the rest fall to an empty file system.
type sandbox struct {
	filesys.FileSystem
	builder *builder
	// parser reads all YAML before Kustomize does, which would expand aliases without a bound.
	parser
	// refusal is kept here because Kustomize takes any error to mean "no such file".
	refusal   error
	ownSchema bool
	// inputs are the files that Kustomize has read, by name.
	inputs map[string][]byte

	// counting names the kustomizations whose patch targets are being counted. resourcesOnly stands in for the last of them.
	counting      []string
	resourcesOnly []byte
}

func newSandbox(b *builder) *sandbox {
	return &sandbox{FileSystem: filesys.MakeFsInMemory(), builder: b, inputs: map[string][]byte{}}
}

func (s *sandbox) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	name = path.Join("/", filepath.ToSlash(name))
	info, err := fs.Stat(s.builder.tree, inTree(name))
	if err != nil {
		return "", "", err
	}
	if info.IsDir() {
		return filesys.ConfirmedDir(filepath.FromSlash(name)), "", nil
	}
	return filesys.ConfirmedDir(filepath.FromSlash(path.Dir(name))), path.Base(name), nil
}

func (s *sandbox) ReadFile(name string) ([]byte, error) {
	if s.refusal != nil {
		return nil, s.refusal
	}
	name = inTree(name)
	if len(s.counting) > 0 && name == s.counting[len(s.counting)-1] {
		return s.resourcesOnly, nil
	}
	data, err := s.builder.read(name)
	if err == nil && isKustomization(name) {
		err = s.checkKustomization(name, data)
	}
	if err != nil {
		s.refusal = err
		return nil, err
	}
	s.inputs[name] = data
	return data, nil
}

func inTree(name string) string {
	return path.Join(".", strings.TrimPrefix(path.Join("/", filepath.ToSlash(name)), "/"))
}
