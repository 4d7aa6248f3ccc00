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
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"pennant.dev/pennant/hub/internal/document"
	"pennant.dev/pennant/hub/internal/source/fault"
)

// maxPlaces is the most files that an error offers as its origin.
const maxPlaces = 3

// kustomizing guards Kustomize's OpenAPI schema, which is global.
var kustomizing sync.Mutex

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

func (b *builder) kustomize(folder string) error {
	kustomizing.Lock()
	defer kustomizing.Unlock()
	files := &sandbox{FileSystem: filesys.MakeFsInMemory(), builder: b, inputs: map[string][]byte{}}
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
	built, err := objects.AsYaml()
	if err != nil {
		return fault.Invalid("building the kustomization in %q: %w", folder, err)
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
// kustomization vetted on its way in. A build calls only the two methods below;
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
	data, err := s.builder.read(name)
	if err == nil && isKustomization(name) {
		err = s.vet(name, data)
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
