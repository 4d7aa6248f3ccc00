package operator

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// bundle is one version in a channel of the catalog.
type bundle struct {
	pkg, channel string
	version      int
	// upgrades are the versions that it replaces, or that its skipRange includes.
	upgrades []int
	// modes are its supported install modes. The default is all four.
	modes []string
	// requires names a package that it depends on.
	requires string
}

func (b bundle) csv() string { return fmt.Sprintf("%s.v%d.0.0", b.pkg, b.version) }

// olmStandIn plays OLM in one namespace. Each method names the part of OLM's source, as of commit 992bb09, whose rules it follows.
type olmStandIn struct {
	namespace string
	// catalog lists each channel from its oldest version to its head.
	catalog []bundle
	plans   int
}

func runOLM(namespace string, catalog ...bundle) {
	o := &olmStandIn{namespace: namespace, catalog: catalog}
	running, stop := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		wait.UntilWithContext(running, func(context.Context) {
			o.resolve()
			o.runPlans()
			o.checkCSVs()
		}, 100*time.Millisecond)
	}()
	DeferCleanup(func() {
		stop()
		<-done
	})
}

func olmObject(kind, namespace, name string) object {
	if kind == groupKind.Kind {
		return object{groupKind.GroupVersion().String(), kind, namespace, name}
	}
	return object{subscriptionKind.GroupVersion().String(), kind, namespace, name}
}

// copyCSV follows csvCopyPrototype: a namespace that an operator watches gets a copy of its CSV, phase included.
func copyCSV(name, from, to string) object {
	GinkgoHelper()
	copied := olmObject("ClusterServiceVersion", to, name)
	copied.create(`spec: {version: 1.0.0}`)
	copied.change(fmt.Sprintf(`metadata: {labels: {olm.copiedFrom: %s}, annotations: {olm.operatorNamespace: %[1]s}}`, from))
	copied.report("{phase: Succeeded, reason: Copied}")
	return copied
}

// As in a controller, a call that fails is made again in the next round.

func (o *olmStandIn) list(kind string) []unstructured.Unstructured {
	list := &unstructured.UnstructuredList{Object: olmObject(kind, "", "").empty().Object}
	list.SetKind(kind + "List")
	_ = cluster.List(ctx, list, client.InNamespace(o.namespace))
	return list.Items
}

func (o *olmStandIn) find(kind, name string) *unstructured.Unstructured {
	if live, err := olmObject(kind, o.namespace, name).read(); err == nil {
		return live
	}
	return nil
}

func (o *olmStandIn) create(kind, name, spec string) *unstructured.Unstructured {
	made := olmObject(kind, o.namespace, name).empty()
	_ = yaml.Unmarshal([]byte("spec: "+spec), &made.Object)
	_ = cluster.Create(ctx, made)
	return made
}

func (o *olmStandIn) setStatus(live *unstructured.Unstructured, format string, args ...any) {
	_ = cluster.Status().Patch(ctx, live, merge("status: "+fmt.Sprintf(format, args...)))
}

func stringAt(live *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(live.Object, path...)
	return value
}

// resolve follows syncResolvingNamespace. One plan serves all Subscriptions, and none is made while all of them wait for one.
func (o *olmStandIn) resolve() {
	subscriptions, idle := o.list("Subscription"), false
	for i := range subscriptions {
		o.updateState(&subscriptions[i])
		idle = idle || stringAt(&subscriptions[i], "status", "state") != "UpgradePending"
	}
	if !idle || len(o.list("OperatorGroup")) != 1 {
		return
	}
	var csvs, steps string
	moved := map[*unstructured.Unstructured]string{}
	for i := range subscriptions {
		next, found := o.next(&subscriptions[i])
		if !found {
			continue
		}
		csvs += next.csv() + ","
		if next.csv() != stringAt(&subscriptions[i], "status", "currentCSV") {
			moved[&subscriptions[i]] = next.csv()
		}
		if at := slices.IndexFunc(o.catalog, func(b bundle) bool { return b.pkg == next.requires }); at >= 0 {
			csvs += o.catalog[at].csv() + ","
			steps += fmt.Sprintf("{resolving: %s, resource: {kind: Subscription, name: %s}},", o.catalog[at].csv(), next.requires)
		}
	}
	if len(moved) == 0 {
		return
	}
	o.plans++
	plan := o.create("InstallPlan", fmt.Sprint("install-", o.plans), "{approved: false, clusterServiceVersionNames: ["+csvs+"]}")
	o.setStatus(plan, "{phase: RequiresApproval, plan: [%s]}", steps)
	for subscription, csv := range moved {
		o.setStatus(subscription, "{state: UpgradePending, currentCSV: %s, installPlanRef: {name: %s}}", csv, plan.GetName())
	}
}

// updateState follows InstallPlanNotFound, and ensureSubscriptionCSVState, which takes even a copied CSV for installed.
func (o *olmStandIn) updateState(subscription *unstructured.Unstructured) {
	switch current := stringAt(subscription, "status", "currentCSV"); {
	case stringAt(subscription, "status", "state") != "UpgradePending":
	case o.find("InstallPlan", stringAt(subscription, "status", "installPlanRef", "name")) == nil:
		o.setStatus(subscription, "{state: null, currentCSV: null, installPlanRef: null}")
	case o.find("ClusterServiceVersion", current) != nil:
		o.setStatus(subscription, "{state: AtLatestKnown, installedCSV: %s}", current)
	}
}

// next follows getSubscriptionVariables: startingCSV counts only for the first install, and then the version nearest the head wins.
func (o *olmStandIn) next(subscription *unstructured.Unstructured) (bundle, bool) {
	installed := stringAt(subscription, "status", "installedCSV")
	for _, b := range slices.Backward(o.catalog) {
		if b.pkg != stringAt(subscription, "spec", "name") || b.channel != stringAt(subscription, "spec", "channel") {
			continue
		}
		replaces := slices.ContainsFunc(b.upgrades, func(version int) bool {
			return bundle{pkg: b.pkg, version: version}.csv() == installed
		})
		if replaces || installed == "" && b.csv() == stringAt(subscription, "spec", "startingCSV") {
			return b, true
		}
	}
	return bundle{}, false
}

// runPlans follows ExecutePlan: an approved plan installs every CSV that it lists.
func (o *olmStandIn) runPlans() {
	for _, plan := range o.list("InstallPlan") {
		approved, _, _ := unstructured.NestedBool(plan.Object, "spec", "approved")
		if !approved || stringAt(&plan, "status", "phase") == "Complete" {
			continue
		}
		names, _, _ := unstructured.NestedStringSlice(plan.Object, "spec", "clusterServiceVersionNames")
		for _, name := range names {
			b, modes := o.bundleOf(name), ""
			for _, mode := range []string{"OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"} {
				modes += fmt.Sprintf("{type: %s, supported: %t},", mode, b.supports(mode))
			}
			o.create("ClusterServiceVersion", name, fmt.Sprintf("{version: %d.0.0, installModes: [%s]}", b.version, modes))
			for _, version := range b.upgrades {
				_ = cluster.Delete(ctx, olmObject("ClusterServiceVersion", o.namespace, bundle{pkg: b.pkg, version: version}.csv()).empty())
			}
		}
		o.setStatus(&plan, "{phase: Complete}")
	}
}

func (o *olmStandIn) bundleOf(csv string) bundle {
	return o.catalog[slices.IndexFunc(o.catalog, func(b bundle) bool { return b.csv() == csv })]
}

func (b bundle) supports(mode string) bool { return b.modes == nil || slices.Contains(b.modes, mode) }

// checkCSVs follows transitionCSVState and InstallModeSet.Supports: a CSV fails for as long as it does not fit its OperatorGroup.
func (o *olmStandIn) checkCSVs() {
	groups := o.list("OperatorGroup")
	for _, csv := range o.list("ClusterServiceVersion") {
		if csv.GetLabels()["olm.copiedFrom"] != "" || len(groups) == 0 {
			continue
		}
		mode := "MultiNamespace"
		switch targets, _, _ := unstructured.NestedStringSlice(groups[0].Object, "spec", "targetNamespaces"); {
		case len(targets) == 0:
			mode = "AllNamespaces"
		case slices.Equal(targets, []string{o.namespace}):
			mode = "OwnNamespace"
		case len(targets) == 1:
			mode = "SingleNamespace"
		}
		switch {
		case len(groups) > 1:
			o.setStatus(&csv, "{phase: Failed, reason: TooManyOperatorGroups, message: several groups}")
		case !o.bundleOf(csv.GetName()).supports(mode):
			o.setStatus(&csv, "{phase: Failed, reason: UnsupportedOperatorGroup, message: %s InstallModeType not supported}", mode)
		default:
			o.setStatus(&csv, "{phase: Succeeded, reason: InstallSucceeded, message: null}")
		}
	}
}
