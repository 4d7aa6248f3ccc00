package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"

	"pennant.dev/pennant/hub/internal/content/document"
	"pennant.dev/pennant/hub/internal/source/density"
	"pennant.dev/pennant/hub/internal/source/fault"
	"pennant.dev/pennant/messaging/blob"
)

const (
	maxUnpacked = 64 << 20
	maxFiles    = 10_000
	maxNesting  = 10
	// maxPath also bounds the nesting of charts that are folders.
	maxPath   = 512
	maxParsed = 4 << 20
	// maxStream leaves room for the headers and padding of maxFiles files.
	maxStream = maxUnpacked + maxFiles*(4<<10)
)

// ErrArchiveTooLarge means that a chart is too large to store.
var ErrArchiveTooLarge = fault.TooLarge("the chart archive is over the limit of %d MiB; "+
	"leave out what it does not need with .helmignore", blob.MaxSize>>20)

var errUnpackedTooLarge = fault.TooLarge("the chart and its dependencies unpack to more than the limit of %d MiB; "+
	"leave out what they do not need with .helmignore", maxUnpacked>>20)

// usage counts a chart and all that is nested in it against the limits. Helm applies its limits to each
// nested archive separately, which does not bound the total.
type usage struct {
	files                    int
	unpacked, parsed, stream int64
	values                   density.Count
}

// isParsed says whether Helm parses a file on loading a chart.
func isParsed(name string) bool {
	return slices.Contains([]string{"Chart.yaml", "Chart.lock", "values.yaml", "requirements.yaml", "requirements.lock"}, path.Base(name))
}

func (u *usage) add(name string, size int64) error {
	u.files++
	u.unpacked += size
	if isParsed(name) {
		u.parsed += size
	}
	switch {
	case len(name) > maxPath:
		return fault.TooLarge("the path that starts %.80q is over the limit of %d characters; shorten it", name, maxPath)
	case size > loader.MaxDecompressedFileSize:
		return fault.TooLarge("%.200q is over Helm's limit of %d MiB for one file; split it, or list it in .helmignore",
			name, loader.MaxDecompressedFileSize>>20)
	case u.unpacked > maxUnpacked:
		return errUnpackedTooLarge
	case u.files > maxFiles:
		return fault.TooLarge("the chart and its dependencies hold more than the limit of %d files; "+
			"leave some out with .helmignore", maxFiles)
	case u.parsed > maxParsed:
		return fault.TooLarge("the values.yaml and Chart.yaml files of the chart and its dependencies add up to "+
			"more than the limit of %d MiB; move bulky data into files of its own", maxParsed>>20)
	}
	return nil
}

// checkLimits checks an archive against the limits without holding what it unpacks to.
func checkLimits(data []byte) error {
	if len(data) > blob.MaxSize {
		return ErrArchiveTooLarge
	}
	if document.IsLFSPointer(data) {
		return fault.Invalid("%w", document.ErrLFSPointer)
	}
	if err := new(usage).addArchive(bytes.NewReader(data), 0); err != nil {
		if fault.Reason(err) != "" {
			return err
		}
		return fault.Invalid("not a chart archive (%w); make one with 'helm package'", err)
	}
	return nil
}

func (u *usage) addArchive(compressed io.Reader, depth int) error {
	if depth > maxNesting {
		return fault.TooLarge("the chart's dependencies are nested deeper than the limit of %d; flatten them", maxNesting)
	}
	stream, err := gzip.NewReader(compressed)
	if err != nil {
		return err
	}
	entries := tar.NewReader(countingReader{stream, u})
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if header.FileInfo().IsDir() {
			continue
		}
		name := path.Clean(strings.ReplaceAll(header.Name, `\`, "/"))
		if err := u.add(name, header.Size); err != nil {
			return err
		}
		if err := u.addContent(name, entries, depth); err != nil {
			return err
		}
	}
}

// addContent looks into the files that cost Helm more than their size, and refuses one that Git LFS stores.
func (u *usage) addContent(name string, content io.Reader, depth int) error {
	start, err := io.ReadAll(io.LimitReader(content, document.MaxLFSPointer+1))
	if err != nil {
		return err
	}
	if document.IsLFSPointer(start) {
		return fault.Invalid("%s: %w; if the chart does not need it, list it in .helmignore", name, document.ErrLFSPointer)
	}
	content = io.MultiReader(bytes.NewReader(start), content)
	switch {
	case isParsed(name):
		text, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return u.values.AddText(text)
	case path.Ext(name) == ".tgz" && strings.Contains(name, "charts/"):
		// Whether a broken file is a dependency at all is for Helm to say.
		if err := u.addArchive(content, depth+1); errors.Is(err, document.ErrLFSPointer) {
			return fmt.Errorf("%s: %w", name, err)
		} else if fault.Reason(err) != "" {
			return err
		}
	}
	return nil
}

// countingReader counts every unpacked byte, including those that belong to no file.
type countingReader struct {
	stream io.Reader
	usage  *usage
}

func (m countingReader) Read(buffer []byte) (int, error) {
	if m.usage.stream > maxStream {
		return 0, errUnpackedTooLarge
	}
	n, err := m.stream.Read(buffer)
	m.usage.stream += int64(n)
	return n, err
}
