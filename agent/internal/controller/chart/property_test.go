package chart_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var (
	upgradeSeed  = flag.Uint64("upgrade.seed", 1, "The seed of the random manifests that are upgraded from and to.")
	upgradePairs = flag.Int("upgrade.pairs", 30, "How many pairs of them to try.")
)

type fields = map[string]any

// generator draws manifests from few enough names that two often have the same ones, and that lists repeat them.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...any) any { return choices[g.IntN(len(choices))] }

// some drops each of the optional fields with a chance of one in three, and adds the rest to the required ones.
func (g generator) some(required, optional fields) fields {
	for _, name := range slices.Sorted(maps.Keys(optional)) {
		if g.IntN(3) > 0 {
			required[name] = optional[name]
		}
	}
	return required
}

func (g generator) list(least int, item func(i int) fields) []fields {
	items := make([]fields, least+g.IntN(4))
	for i := range items {
		items[i] = item(i)
	}
	return items
}

func (g generator) texts() fields {
	return g.some(fields{}, fields{"a": g.pick("x", "y", ""), "b": g.pick("x", "y"), "c": "z"})
}

func (g generator) container(name string) fields {
	paths := g.Perm(4)
	return g.some(fields{"name": name, "image": g.pick("web:latest", "web:1")}, fields{
		"args": g.pick([]string{}, []string{"a"}, []string{"b", "a"}),
		"ports": g.list(0, func(i int) fields {
			return g.some(fields{"containerPort": g.pick(53, 80)}, fields{"protocol": g.pick("TCP", "UDP"), "name": fmt.Sprint("p", i)})
		}),
		"env": g.list(0, func(int) fields {
			return g.pick(
				g.some(fields{"name": g.pick("A", "B", "C")}, fields{"value": g.pick("1", "2", "")}),
				fields{
					"name":      g.pick("A", "B"),
					"valueFrom": fields{"fieldRef": fields{"fieldPath": g.pick("metadata.name", "spec.nodeName")}},
				},
			).(fields)
		}),
		"volumeMounts": g.list(0, func(i int) fields {
			return g.some(fields{"name": g.pick("one", "two"), "mountPath": fmt.Sprint("/", paths[i])},
				fields{"readOnly": true, "subPath": g.pick("a", "b")})
		}),
		"resources":      g.some(fields{}, fields{"limits": g.some(fields{}, fields{"cpu": g.pick("1000m", 2), "memory": "1Gi"})}),
		"readinessProbe": g.pick(fields{"httpGet": fields{"port": 80}}, fields{"tcpSocket": fields{"port": 80}, "periodSeconds": 3}),
	})
}

func (g generator) deployment() fields {
	volume := func(name string) fields {
		return g.pick(fields{"name": name, "emptyDir": fields{}}, fields{"name": name, "configMap": fields{"name": "web"}}).(fields)
	}
	containers := g.pick([]fields{g.container("web")}, []fields{g.container("web"), g.container("side")},
		[]fields{g.container("side"), g.container("web")})
	pod := g.some(fields{"containers": containers, "volumes": []fields{volume("one"), volume("two")}}, fields{
		"serviceAccountName": g.pick("a", "b"),
		"nodeSelector":       g.texts(),
		"hostAliases":        g.list(0, func(int) fields { return fields{"ip": "127.0.0.1", "hostnames": []any{g.pick("a", "b")}} }),
		"tolerations":        g.list(0, func(int) fields { return fields{"key": g.pick("a", "b"), "operator": "Exists"} }),
	})
	labels := fields{"app": "web"}
	template := fields{"metadata": g.some(fields{"labels": labels}, fields{"annotations": g.texts()}), "spec": pod}
	return fields{"spec": g.some(fields{"selector": fields{"matchLabels": labels}, "template": template}, fields{
		"replicas": g.pick(0, 2),
		"strategy": g.pick(fields{"type": "Recreate"}, fields{"rollingUpdate": fields{"maxSurge": 2}}),
	})}
}

func (g generator) service() fields {
	order := g.Perm(4)
	ports := g.list(1, func(i int) fields {
		port := fields{"name": fmt.Sprint("p", i), "port": []int{53, 80}[order[i]%2], "protocol": []string{"TCP", "UDP"}[order[i]/2]}
		if port["protocol"] == "TCP" && g.IntN(2) == 0 {
			delete(port, "protocol")
		}
		return g.some(port, fields{"targetPort": g.pick(5353, "web")})
	})
	return fields{"spec": g.some(fields{"ports": ports},
		fields{"selector": g.texts(), "type": g.pick("ClusterIP", "NodePort"), "sessionAffinity": "ClientIP"})}
}

func (g generator) manifests() option {
	var documents []string
	add := func(apiVersion, kind string, object fields) {
		object["apiVersion"], object["kind"] = apiVersion, kind
		object["metadata"] = g.some(fields{"name": "web"}, fields{"labels": g.texts(), "annotations": g.texts()})
		encoded, err := json.Marshal(object)
		Expect(err).NotTo(HaveOccurred())
		documents = append(documents, string(encoded))
	}
	add("apps/v1", "Deployment", g.deployment())
	add("v1", "Service", g.service())
	add("v1", "Secret", g.some(fields{}, fields{"stringData": g.texts(), "data": g.some(fields{}, fields{"a": "eA==", "d": "eQ=="})}))
	add("v1", "ConfigMap", g.some(fields{}, fields{"data": g.texts()}))
	add(group()+"/v1", "Widget", g.some(fields{}, fields{"spec": g.container("web")}))
	return manifests(documents...)
}

// comparableObjects returns the live objects of a namespace, without what differs between any two installs.
func comparableObjects(namespace string) (all []fields) {
	GinkgoHelper()
	for _, o := range []object{
		theDeployment, {"v1", "Service", "web"}, {"v1", "Secret", "web"}, configMapNamed("web"), widgetNamed("web"),
	} {
		live := o.blank()
		Expect(cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: o.name}, live)).To(Succeed())
		annotations := live.GetAnnotations()
		delete(annotations, "meta.helm.sh/release-namespace")
		delete(annotations, "meta.helm.sh/release-name")
		live.Object["metadata"] = fields{"labels": live.GetLabels(), "annotations": annotations}
		unstructured.RemoveNestedField(live.Object, "spec", "clusterIP")
		unstructured.RemoveNestedField(live.Object, "spec", "clusterIPs")
		ports, _, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", "ports")
		list, _ := ports.([]any)
		for _, port := range list {
			port.(fields)["nodePort"] = port.(fields)["nodePort"] != nil
		}
		all = append(all, live.Object)
	}
	return all
}

var _ = Describe("Upgrading from one random manifest to another", func() {
	withAgent()

	It("gives the live objects that installing the second would, with no pod template in between", func() {
		put(widgetCRD("v1"))
		g := generator{rand.New(rand.NewPCG(*upgradeSeed, 0))}
		// Each manifest is the second of one pair and the first of the next, so whatever an upgrade leaves behind adds up.
		upgraded := create("upgraded", noDrift, g.manifests()).expectInstalled()
		for pair := range *upgradePairs {
			next, generation := g.manifests(), theDeployment.at("metadata.generation").(int64)
			fresh := create(fmt.Sprint("fresh", pair), noDrift, next,
				func(spec *agentv1.ChartSpec) { spec.TargetNamespace = target + "-fresh" })

			upgraded.change(next).expectInstalled()

			fresh.expectInstalled()
			got, _ := json.Marshal(comparableObjects(target))
			want, _ := json.Marshal(comparableObjects(target + "-fresh"))
			Expect(got).To(MatchJSON(want), "pair %d of seed %d", pair, *upgradeSeed)
			Expect(theDeployment.at("metadata.generation")).To(BeNumerically("<=", generation+1), "pair %d of seed %d", pair, *upgradeSeed)
			fresh.change(removal(false)).expectGone()
		}
	})
})
