package server_test

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/charts"
	"pennant.dev/pennant/messaging"
	msgexec "pennant.dev/pennant/messaging/exec"
)

// installAccessPolicy applies the chart's own policy and roles, and returns once a request may be made under them.
func installAccessPolicy() {
	GinkgoHelper()
	text, err := charts.FS.ReadFile(charts.Hub + "/templates/access.yaml")
	Expect(err).NotTo(HaveOccurred())
	var newest time.Time
	for document := range strings.SplitSeq(regexp.MustCompile(`(?m)^.*\{\{.*$`).ReplaceAllString(string(text), "    test: access"),
		"\n---\n") {
		part := object(document)
		Expect(api.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(part), client.FieldOwner("test"), client.ForceOwnership)).
			To(Succeed())
		if created := part.GetCreationTimestamp(); created.After(newest) {
			newest = created.Time
		}
	}
	for role, group := range map[string]string{"pennant-access-requester": "system:authenticated", "pennant-access-approver": "leads"} {
		Expect(client.IgnoreAlreadyExists(api.Client.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: role}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: group}},
		}))).To(Succeed())
	}
	Eventually(time.Now).Should(BeTemporally(">", newest.Add(2*time.Second)))
	Eventually(func() error {
		return as("mallory").Create(ctx, person{name: "alice"}.draft("none", "none"), client.DryRunAll)
	}).Should(MatchError(ContainSubstring("your own name")))
}

// person is a user of the management cluster, with no rights but those of the chart's two roles.
type person struct {
	client.Client
	name   string
	groups []string
	key    nkeys.KeyPair
}

func as(name string, groups ...string) person {
	GinkgoHelper()
	config := rest.CopyConfig(api.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: name, Groups: groups}
	c, err := client.New(config, client.Options{Scheme: api.Client.Scheme(), Mapper: api.Client.RESTMapper()})
	Expect(err).NotTo(HaveOccurred())
	return person{Client: c, name: name, groups: groups, key: newKey()}
}

func (p person) draft(template, cluster string) *fleetv1.AccessRequest {
	request := &fleetv1.AccessRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: reference(template).Namespace, GenerateName: "access-"},
		Spec: fleetv1.AccessRequestSpec{Template: reference(template).
			Name, Cluster: cluster, Requester: p.name, Groups: p.groups, Reason: "INC-42"},
	}
	if p.key != nil {
		request.Spec.Key, _ = p.key.PublicKey()
	}
	return request
}

func (p person) ask(template, cluster string, duration ...agentv1.Duration) *fleetv1.AccessRequest {
	GinkgoHelper()
	request := p.draft(template, cluster)
	if len(duration) > 0 {
		request.Spec.Duration = &duration[0]
	}
	Expect(p.Create(ctx, request)).To(Succeed())
	return request
}

func (p person) annotate(request *fleetv1.AccessRequest, key, value string) error {
	return p.Patch(ctx, request.DeepCopy(),
		client.RawPatch(k8stypes.MergePatchType, []byte(`{"metadata": {"annotations": {"`+key+`": "`+value+`"}}}`)))
}

// connect opens a plain connection to the broker with this person's key.
func (p person) connect(request *fleetv1.AccessRequest, name string, options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(request.Status.Addresses[0], append(options,
		nats.Name(name), nats.Nkey(request.Spec.Key, p.key.Sign), nats.Timeout(time.Minute),
		nats.Secure(messaging.Endpoint{CAPin: request.Status.CAPin}.TLSConfig("127.0.0.1")))...)
}

// obtain asks for access, and waits until the broker admits the key. The hub's cache may learn that it is Active after a spec does.
func (p person) obtain(template, cluster string, duration ...agentv1.Duration) *fleetv1.AccessRequest {
	GinkgoHelper()
	request := active(p.ask(template, cluster, duration...))
	Eventually(func() error {
		conn, err := p.connect(request, messaging.ExecUser(request.UID))
		if err == nil {
			conn.Close()
		}
		return err
	}).Should(Succeed())
	return request
}

// exec runs a command with this person's key, whoever the request belongs to.
func (p person) exec(request *fleetv1.AccessRequest, stdin io.Reader, stdout io.Writer, command ...string) (int, error) {
	return msgexec.Run(ctx, messaging.Endpoint{Addresses: request.Status.Addresses, CAPin: request.Status.CAPin},
		msgexec.Credentials{Cluster: request.Spec.Cluster, Request: request.UID, Key: p.key},
		messaging.Command{Exec: command, Stdin: stdin != nil}, msgexec.Streams{Stdin: stdin, Stdout: stdout})
}

func standAt(phase fleetv1.AccessPhase, reason string) types.GomegaMatcher {
	return And(HaveField("Status.Phase", phase), HaveField("Status.Conditions", ConsistOf(HaveField("Reason", reason))))
}

// active waits for a request to be Active, and returns it as it then is.
func active(request *fleetv1.AccessRequest) *fleetv1.AccessRequest {
	GinkgoHelper()
	Eventually(func() (_ *fleetv1.AccessRequest, err error) {
		request, err = current(request)()
		return request, err
	}).Should(standAt(fleetv1.AccessActive, agentv1.ReasonGranted))
	return request
}

// fakeAccess pretends to give whatever access it is ordered to, in every workload but one named "absent".
// Its sessions last until the user leaves, so the broker alone can end one.
type fakeAccess struct {
	skew    time.Duration
	changes chan struct{}

	mu     sync.Mutex
	orders messaging.DesiredAccess
	grants map[k8stypes.UID]*messaging.GrantReport
}

// joinWithAccess is join for an agent that gives access, and whose clock is ahead by skew.
func joinWithAccess(name string, skew time.Duration) (*agent, *fakeAccess) {
	GinkgoHelper()
	a := join(name, map[string]string{"site": name})
	f := &fakeAccess{skew: skew, changes: make(chan struct{}, 1), grants: map[k8stypes.UID]*messaging.GrantReport{}}
	a.cut()
	a.session.SetAccessManager(f)
	a.heal()
	return a, f
}

func (f *fakeAccess) Now() time.Time           { return time.Now().Add(f.skew) }
func (f *fakeAccess) Changes() <-chan struct{} { return f.changes }

func (f *fakeAccess) Accept(_ context.Context, orders messaging.DesiredAccess) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.orders = orders
	for _, order := range orders.Grants {
		if f.grants[order.Request] == nil && order.Terms != nil {
			f.grants[order.Request] = &messaging.GrantReport{
				Request: order.Request, Reason: agentv1.ReasonGranted,
				AccessRecord: agentv1.AccessRecord{Pod: "web-0", StartedAt: new(metav1.NewTime(orders.Now))},
			}
		}
	}
	return nil
}

func (f *fakeAccess) Report(context.Context) (messaging.AccessReport, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	report := messaging.AccessReport{Applied: f.orders.Digest}
	for _, target := range f.orders.Targets {
		report.Targets = append(report.Targets, messaging.TargetReport{AccessTarget: target, Found: target.Name != "absent"})
	}
	for _, order := range f.orders.Grants {
		grant := messaging.GrantReport{Request: order.Request, Reason: agentv1.ReasonGranting}
		if held := f.grants[order.Request]; held != nil {
			grant = *held
		}
		end := min(order.Recorded+messaging.CommandsPerReport, len(grant.Commands))
		grant.From, grant.Commands, grant.More = order.Recorded, grant.Commands[order.Recorded:end], end < len(grant.Commands)
		if order.Withdrawn {
			grant.Reason = agentv1.ReasonAccessRevoked
		}
		report.Grants = append(report.Grants, grant)
	}
	return report, nil
}

// Run knows "exit CODE", and otherwise copies its input to its output.
func (f *fakeAccess) Run(ctx context.Context, request k8stypes.UID, command messaging.Command, streams msgexec.Streams) (int, error) {
	f.mu.Lock()
	f.grants[request].Commands = append(f.grants[request].Commands,
		agentv1.AccessCommand{StartedAt: metav1.Now(), Container: "main", Exec: command.Exec})
	f.mu.Unlock()
	select {
	case f.changes <- struct{}{}:
	default:
	}
	if command.Exec[0] == "exit" {
		return strconv.Atoi(command.Exec[1])
	}
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(streams.Stdout, streams.Stdin)
		copied <- err
	}()
	select {
	case err := <-copied:
		return 0, err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (f *fakeAccess) ordered() []messaging.DesiredGrant {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.orders.Grants)
}
