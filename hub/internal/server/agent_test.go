package server_test

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/nats-io/nkeys"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/messaging"
	msgclient "pennant.dev/pennant/messaging/client"
)

func newKey() nkeys.KeyPair {
	key, err := nkeys.CreateUser()
	Expect(err).NotTo(HaveOccurred())
	return key
}

func newToken(spec fleetv1.JoinTokenSpec) messaging.Token {
	GinkgoHelper()
	secret, hash := messaging.NewSecret()
	spec.SecretHash = fleetv1.Digest(hash)
	stored := &fleetv1.JoinToken{ObjectMeta: metav1.ObjectMeta{GenerateName: cmp.Or(spec.ClusterName, "shared") + "-"}, Spec: spec}
	Expect(api.Client.Create(ctx, stored)).To(Succeed())
	Eventually(func() (addresses []string, err error) {
		stored, err = current(stored)()
		return stored.Status.Addresses, err
	}).ShouldNot(BeEmpty())
	endpoint := messaging.Endpoint{Addresses: stored.Status.Addresses, CAPin: stored.Status.CAPin, AlsoTrust: stored.Status.AlsoTrust}
	return messaging.Token{Endpoint: endpoint, ID: stored.Name, Secret: secret}
}

// enrol waits out a hub that is still starting.
func enrol(token messaging.Token, key nkeys.KeyPair, uid types.UID) (name string, err error) {
	Eventually(func() messaging.Code {
		var enrolment messaging.Enrolment
		enrolment, err = msgclient.Enrol(ctx, token, key, uid, "")
		name = enrolment.Cluster
		return messaging.CodeOf(err)
	}).ShouldNot(Equal(messaging.CodeUnavailable))
	return name, err
}

// agent holds whatever it is sent, and calls it healthy unless it holds the word "broken".
type agent struct {
	name    string
	token   messaging.Token
	key     nkeys.KeyPair
	session *msgclient.Session
	ended   chan error
	cut     func()

	mu       sync.Mutex
	apiError string
	held     map[agentv1.AppReference]messaging.Assignment
	removed  []string
	changes  int
	// extraNodes is how many nodes the cluster has beyond one, and cordoned is the site's own cordon on every App.
	extraNodes int32
	cordoned   bool
	// stalled makes the agent take nothing in, and only remember what it was offered.
	stalled bool
	offers  []messaging.Assignment
}

func join(name string, labels map[string]string) *agent {
	GinkgoHelper()
	a := &agent{name: name, key: newKey(), held: map[agentv1.AppReference]messaging.Assignment{}}
	a.token = newToken(fleetv1.JoinTokenSpec{ClusterName: name, Labels: labels})
	Expect(enrol(a.token, a.key, types.UID(name))).To(Equal(name))
	a.session = msgclient.NewSession(a.token.Endpoint, msgclient.Identity{Cluster: name, Key: a.key}, a)
	a.heal()
	DeferCleanup(func() { a.cut() })
	Eventually(current(clusterNamed(name))).Should(And(beReady(), HaveField("Status.AgentVersion", "test")))
	return a
}

func (a *agent) heal() {
	running, cancel := context.WithCancel(ctx)
	var run sync.WaitGroup
	a.ended = make(chan error, 1)
	a.cut = func() { cancel(); run.Wait() }
	run.Go(func() { a.ended <- a.session.Run(running) })
}

func (a *agent) goDark() {
	GinkgoHelper()
	a.cut()
	Eventually(current(clusterNamed(a.name))).Should(haveCondition("Connected", "False", "Silent"))
}

func (a *agent) change(edit func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit()
	a.session.Changed()
}

func (a *agent) Status() messaging.AgentStatus {
	a.mu.Lock()
	defer a.mu.Unlock()
	return messaging.AgentStatus{Leading: a.apiError == "", Bootstrapped: true, APIError: a.apiError}
}

func (a *agent) Report() (messaging.Report, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	report := messaging.Report{AgentVersion: "test", Facts: fleetv1.Facts{KubernetesVersion: "v1.34.3", Nodes: 1 + a.extraNodes}}
	report.Removed = a.removed
	for _, app := range slices.SortedFunc(maps.Keys(a.held), agentv1.AppReference.Compare) {
		held := a.held[app]
		installation := messaging.InstallationReport{
			App: app, Stamp: held.Stamp, Gate: messaging.GateDigest(held.Gate), Installed: "True", Healthy: "True", Progressing: "False",
			Cordoned: a.cordoned,
		}
		if bytes.Contains(held.Content, []byte("broken")) {
			installation.Healthy, installation.Reason, installation.Message = "False", agentv1.ReasonUnhealthy, "Pod web-1 keeps crashing"
		}
		report.Installations = append(report.Installations, installation)
	}
	return report, a.apiError == ""
}

func (a *agent) Accept(desired messaging.Desired) {
	a.change(func() {
		if a.removed, a.offers = nil, desired.Assignments; a.stalled {
			return
		}
		for _, assignment := range desired.Assignments {
			if a.held[assignment.App].Digest != assignment.Digest {
				a.changes++
			}
			a.held[assignment.App] = assignment
		}
		for _, removal := range desired.Removals {
			delete(a.held, removal.App)
			a.removed, a.changes = append(a.removed, removal.ID), a.changes+1
		}
	})
}

// runs returns the encoded content that rode along for an App, or "".
func (a *agent) runs(app string) func() string {
	return func() string {
		a.mu.Lock()
		defer a.mu.Unlock()
		return string(a.held[reference(app)].Content)
	}
}

// changed counts the installs, upgrades and removals so far.
func (a *agent) changed() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.changes
}

func (a *agent) gate(app string) func() agentv1.Gate {
	return func() agentv1.Gate {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.held[reference(app)].Gate
	}
}

func (a *agent) offered() []messaging.Assignment {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.offers
}
