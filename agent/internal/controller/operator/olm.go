package operator

import (
	"context"
	"fmt"
	"regexp"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const olmGroup = "operators.coreos.com"

var (
	groupKind        = schema.GroupVersionKind{Group: olmGroup, Version: "v1", Kind: "OperatorGroup"}
	subscriptionKind = schema.GroupVersionKind{Group: olmGroup, Version: "v1alpha1", Kind: "Subscription"}
	planKind         = subscriptionKind.GroupVersion().WithKind("InstallPlan")
	csvKind          = subscriptionKind.GroupVersion().WithKind("ClusterServiceVersion")
)

// The types below hold the fields of OLM's objects that the agent reads.

type olmSubscription struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Package     string `json:"name"`
		StartingCSV string `json:"startingCSV"`
		Approval    string `json:"installPlanApproval"`
	} `json:"spec"`
	Status struct {
		State string `json:"state"`
		// CurrentCSV is the version that OLM has chosen. It is ahead of InstalledCSV until its plan has run.
		CurrentCSV   string                 `json:"currentCSV"`
		InstalledCSV string                 `json:"installedCSV"`
		Plan         corev1.ObjectReference `json:"installPlanRef"`
		Conditions   []olmCondition         `json:"conditions"`
	} `json:"status"`
}

type installPlan struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Approved bool     `json:"approved"`
		CSVs     []string `json:"clusterServiceVersionNames"`
	} `json:"spec"`
	Status struct {
		Phase      string         `json:"phase"`
		Steps      []planStep     `json:"plan"`
		Conditions []olmCondition `json:"conditions"`
	} `json:"status"`
}

type planStep struct {
	// Resolving is the CSV that the step is for.
	Resolving string          `json:"resolving"`
	Resource  metav1.TypeMeta `json:"resource"`
}

type operatorGroup struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		TargetNamespaces []string             `json:"targetNamespaces"`
		Selector         metav1.LabelSelector `json:"selector"`
	} `json:"spec"`
}

type clusterServiceVersion struct {
	Spec struct {
		Version      string `json:"version"`
		InstallModes []struct {
			Type      string `json:"type"`
			Supported bool   `json:"supported"`
		} `json:"installModes"`
	} `json:"spec"`
	Status struct {
		Reason string `json:"reason"`
	} `json:"status"`
}

type olmCondition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Message string `json:"message"`
}

// decode returns nil for a nil object.
func decode[T any](object *unstructured.Unstructured) (*T, error) {
	if object == nil {
		return nil, nil
	}
	decoded := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, decoded); err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return decoded, nil
}

// listOLM reads the objects of one of OLM's kinds in the operator's namespace. A cluster without OLM has none.
func listOLM[T any](ctx context.Context, s subscription, kind schema.GroupVersionKind) ([]*T, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := client.IgnoreNotFound(s.installations.AgentClient.List(ctx, list, s.inNamespace()))
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing objects of kind %s: %w", kind.Kind, err)
	}
	objects := make([]*T, len(list.Items))
	for i := range list.Items {
		if objects[i], err = decode[T](&list.Items[i]); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// quoteCondition returns OLM's message, to follow a sentence, if one of the named conditions has that status.
func quoteCondition(conditions []olmCondition, status string, types ...string) string {
	for _, conditionType := range types {
		for _, condition := range conditions {
			if condition.Type == conditionType && condition.Status == status && condition.Message != "" {
				return "; OLM says: " + condition.Message
			}
		}
	}
	return ""
}

// copiedFrom returns the namespace of the original if a CSV is a copy, and otherwise "".
// OLM copies a CSV, with its labels and its phase, into each namespace that the operator watches.
func copiedFrom(csv metav1.Object) string {
	if namespace := csv.GetAnnotations()["olm.operatorNamespace"]; namespace != "" && namespace != csv.GetNamespace() {
		return namespace
	}
	return csv.GetLabels()["olm.copiedFrom"]
}

// csvName matches the usual name of a CSV, such as db-operator.v1.4.2.
var csvName = regexp.MustCompile(`^([^.]+)\.v?(\d.*)$`)

// splitCSVName returns the whole name and no version if the name is not of the usual form.
func splitCSVName(name string) (operator string, version *semver.Version) {
	parts := csvName.FindStringSubmatch(name)
	if parts == nil {
		return name, nil
	}
	version, _ = semver.NewVersion(parts[2]) // it is nil on an error
	return parts[1], version
}

func sameOperator(csv, other string) bool {
	a, _ := splitCSVName(csv)
	b, _ := splitCSVName(other)
	return a == b
}

// isLater says whether the names show one CSV to be a later version than another.
func isLater(csv, than string) bool {
	_, a := splitCSVName(csv)
	_, b := splitCSVName(than)
	return sameOperator(csv, than) && a != nil && b != nil && a.GreaterThan(b)
}
