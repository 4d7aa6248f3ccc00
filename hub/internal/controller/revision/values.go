package revision

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/content/document"
	"pennant.dev/pennant/hub/internal/content/render"
	"pennant.dev/pennant/hub/internal/source/fault"
	"pennant.dev/pennant/messaging/blob"
)

// valuesFrom returns the merged content of chart.valuesFrom as a JSON object, or nil if it has none, and what each entry gave.
func (r *reconciler) valuesFrom(ctx context.Context, app *fleetv1.App) ([]byte, []fleetv1.ValuesSource, error) {
	chart, field := app.Spec.HelmChart(), app.Spec.HelmChartField()
	if chart == nil {
		return nil, nil, nil
	}
	sources := make([]fleetv1.ValuesSource, len(chart.ValuesFrom))
	var merged document.Map
	var encoded []byte
	for i, reference := range chart.ValuesFrom {
		layer, err := r.valuesLayer(ctx, app.Namespace, reference)
		if err != nil {
			return nil, nil, fmt.Errorf("spec.%s.valuesFrom[%d]: %w", field, i, err)
		}
		sources[i].ValuesReference = reference
		if len(layer) == 0 {
			continue
		}
		if encoded, err = json.Marshal(layer); err != nil {
			return nil, nil, fmt.Errorf("encoding valuesFrom[%d]: %w", i, err)
		}
		sources[i].Digest = fleetv1.Digest(blob.Digest(encoded))
		merged = document.Merge(merged, layer)
		if encoded, err = json.Marshal(merged); err != nil {
			return nil, nil, fmt.Errorf("encoding valuesFrom: %w", err)
		}
		if len(encoded) > render.MaxValues {
			return nil, nil, fault.TooLarge(
				"spec.%s.valuesFrom[%d] takes the values over the limit of %d MiB; move bulk data into the chart",
				field, i, render.MaxValues>>20)
		}
	}
	return encoded, sources, nil
}

func (r *reconciler) valuesLayer(ctx context.Context, namespace string, reference fleetv1.ValuesReference) (document.Map, error) {
	data, exists, err := r.dataOf(ctx, namespace, reference)
	if err != nil {
		return nil, err
	}
	key := cmp.Or(reference.Key, "values.yaml")
	text, hasKey := data[key]
	switch {
	case !hasKey && reference.Optional:
		return nil, nil
	case !exists:
		return nil, fault.New(fleetv1.ReasonValuesNotFound,
			"there is no %s %s in namespace %s; create it, or set optional: true", reference.Kind, reference.Name, namespace)
	case !hasKey:
		return nil, fault.New(fleetv1.ReasonValuesNotFound,
			"%s %s has no key %s; add it, name another with key, or set optional: true", reference.Kind, reference.Name, key)
	}

	var layer document.Map
	if reference.TargetPath == "" {
		layer, err = document.Values(text)
	} else {
		layer, err = valueAt(reference.TargetPath, text)
	}
	if err == nil {
		err = document.RefuseEncrypted(layer)
	}
	if duplicate, ok := errors.AsType[*document.DuplicateKeyError](err); ok && reference.Kind == kindSecret {
		duplicate.Key = "***" // in a Secret, a key may be a token or a part of a password
	}
	if err != nil {
		return nil, fault.New(fleetv1.ReasonInvalidSpec, "key %s of %s %s: %w", key, reference.Kind, reference.Name, err)
	}
	return layer, nil
}

func (r *reconciler) dataOf(
	ctx context.Context, namespace string, reference fleetv1.ValuesReference,
) (data map[string][]byte, exists bool, err error) {
	if reference.Kind == kindSecret {
		var secret corev1.Secret
		exists, err = r.read(ctx, namespace, reference.Name, &secret)
		return secret.Data, exists, err
	}
	var configMap corev1.ConfigMap
	exists, err = r.read(ctx, namespace, reference.Name, &configMap)
	data = map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for key, text := range configMap.Data {
		data[key] = []byte(text)
	}
	return data, exists, err
}

// valueAt puts text at a path of keys. As with Helm's --set, \. is a dot within a key.
func valueAt(path string, text []byte) (document.Map, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8 text, which a value must be; encode it with base64")
	}
	if document.IsLFSPointer(text) {
		return nil, document.ErrLFSPointer
	}
	const escapedDot = "\x00"
	keys := strings.Split(strings.ReplaceAll(path, `\.`, escapedDot), ".")
	if slices.Contains(keys, "") || strings.ContainsAny(path, "[]") {
		return nil, fmt.Errorf("targetPath %q must be keys joined by dots, such as auth.password; it cannot reach into a list", path)
	}
	var layer document.Map
	var value any = string(text)
	for _, key := range slices.Backward(keys) {
		layer = document.Map{strings.ReplaceAll(key, escapedDot, "."): value}
		value = layer
	}
	return layer, document.RefuseEncryptedFiles(layer)
}
