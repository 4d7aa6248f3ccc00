package helm

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

// unknownField matches how the API server names a field that a kind does not have, in a warning and in an error.
var unknownField = regexp.MustCompile(`unknown field "([^"]+)"`)

// unknownFields are the paths that the API server has warned of, in the calls for one object.
type unknownFields struct{ paths []string }

type unknownFieldsKey struct{}

func collectUnknownFields(ctx context.Context) (context.Context, *unknownFields) {
	fields := &unknownFields{}
	return context.WithValue(ctx, unknownFieldsKey{}, fields), fields
}

func (u *unknownFields) add(message string) {
	for _, match := range unknownField.FindAllStringSubmatch(message, -1) {
		u.paths = append(u.paths, match[1])
	}
}

func (u *unknownFields) of(object *unstructured.Unstructured) (fields []string) {
	for _, path := range u.paths {
		fields = append(fields, path+" in "+describe(object))
	}
	return fields
}

// warningHandler notes unknown fields, and drops every other warning, since those can quote values.
type warningHandler struct{}

func (warningHandler) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, message string) {
	if fields, ok := ctx.Value(unknownFieldsKey{}).(*unknownFields); ok {
		fields.add(message)
	}
}

func describeUnknownFields(fields []string) string {
	return "Kubernetes ignored fields that it does not know: " + summarize(fields)
}

// refusal describes a write that failed. For unknown fields, the API server's own text would quote the whole object.
func refusal(object *unstructured.Unstructured, err error) error {
	_, rejected, isStrict := strings.Cut(err.Error(), "strict decoding error: ")
	var fields unknownFields
	if fields.add(rejected); !isStrict || len(fields.paths) == 0 {
		return fmt.Errorf("applying %s: %w", describe(object), err)
	}
	return &Error{
		Reason: agentv1.ReasonRefused, quotes: true,
		Message: fmt.Sprintf("%s has fields that this cluster does not know: %s; correct or remove them in the manifests",
			describe(object), strings.Join(fields.paths, ", ")),
	}
}
