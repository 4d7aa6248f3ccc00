package source_test

import (
	"net/http"
	"net/netip"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/crypto/ssh/knownhosts"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
	"pennant.dev/pennant/hub/internal/source"
	"pennant.dev/pennant/hub/internal/source/remote"
	"pennant.dev/pennant/hub/internal/source/sourcetest"
)

var _ = Describe("a team's address policy", func() {
	const host = "charts.example.invalid"
	check := func(address string, privateSources ...string) error {
		return remote.TeamPolicy(privateSources...).Check(host, netip.MustParseAddr(address))
	}
	refuseLocal := failWith(fleetv1.ReasonFetchFailed, "loopback, link-local or metadata")

	DescribeTable("refuses, whatever the grant lists,", func(addresses string) {
		for address := range strings.FieldsSeq(addresses) {
			Expect(check(address, host, "0.0.0.0/0", "::/0")).To(refuseLocal, address)
			Expect(remote.AddressPolicy{}.Check(host, netip.MustParseAddr(address))).To(Succeed(), "for an administrator")
		}
	},
		Entry("this host", "127.0.0.1 127.255.0.9 0.0.0.0 0.1.2.3 ::1 ::"),
		Entry("link-local addresses", "169.254.169.254 169.254.170.2 fe80::1 fe80::1%eth0"),
		Entry("other metadata services", "100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 fd00:ec2::23 fd20:ce::254"),
		Entry("multicast and broadcast", "224.0.0.1 255.255.255.255 ff02::1"),
		Entry("those inside an IPv6 address", "::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::127.0.0.1 64:ff9b::169.254.169.254 2002:a9fe:a9fe::1"),
	)

	DescribeTable("needs the host or a range in privateSources for", func(address, cidr string) {
		Expect(check(address, "other.example.invalid", "example.invalid", "10.99.0.0/16")).To(And(
			failWith(fleetv1.ReasonFetchFailed, host, "privateSources"), Not(MatchError(ContainSubstring(address)))))
		Expect(check(address, cidr)).To(Succeed())
		Expect(check(address, host)).To(Succeed())
	},
		EntryDescription("%[1]s"),
		Entry(nil, "10.20.1.2", "10.20.0.0/16"),
		Entry(nil, "172.31.255.1", "172.31.255.1"),
		Entry(nil, "192.168.1.1", "192.168.0.0/16"),
		Entry(nil, "100.64.0.1", "100.64.0.0/10"),
		Entry(nil, "240.0.0.1", "240.0.0.0/8"),
		Entry(nil, "fd12::1", "fd12::/16"),
		Entry(nil, "fec0::1", "fec0::1"),
		Entry(nil, "::ffff:10.20.1.2", "10.20.0.0/16"),
		Entry(nil, "64:ff9b::10.20.1.2", "10.20.0.0/16"),
		Entry(nil, "64:ff9b:1::a14:102", "64:ff9b:1::/48"),
	)

	It("allows public addresses", func() {
		for address := range strings.FieldsSeq("9.9.9.9 172.32.0.1 100.128.0.1 2620:fe::9 ::ffff:9.9.9.9 64:ff9b::9.9.9.9") {
			Expect(check(address)).To(Succeed(), address)
		}
	})

	It("applies to Git over SSH", func() {
		server := sourcetest.Serve(http.NotFoundHandler(), false)
		identity, signer := newKey()
		address := server.Listener.Addr().String()
		Expect(failure(source.Request{
			Reference:   source.Reference{Git: fleetv1.Git{URL: "ssh://git@" + address + "/apps.git"}},
			Credentials: remote.Credentials{Identity: identity, KnownHosts: knownhosts.Line([]string{address}, signer.PublicKey())},
			Addresses:   remote.TeamPolicy(),
		})).To(refuseLocal)
	})

	// The proxy answers for the made-up host by itself. That is the only way for a team to reach a server on loopback.
	Context("behind the hub's proxy", func() {
		var (
			proxy   *sourcetest.Repository
			local   *sourcetest.Repository
			request source.Request
		)
		BeforeEach(func() {
			proxy, local = sourcetest.NewRepository(false), sourcetest.NewRepository(false)
			for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
				GinkgoT().Setenv(name, proxy.URL)
			}
			GinkgoT().Setenv("NO_PROXY", "")
			GinkgoT().Setenv("no_proxy", "")
			request = source.Request{
				Reference: source.Reference{Repository: "http://" + host + "/team/charts", Name: "web", Version: "1.0.0"},
				Addresses: remote.TeamPolicy(host),
			}
			DeferCleanup(func() { Expect(local.Requests("")).To(BeEmpty()) })
		})

		It("passes on plain HTTP only for a host that the grant lists, even once another team has read the index", func() {
			proxy.Publish("web", "1.0.0")
			Expect(failure(request)).To(Succeed())
			requests := len(proxy.Requests(""))
			request.Addresses, request.Known = remote.TeamPolicy(), "1.0.0"
			Expect(failure(request)).To(failWith(fleetv1.ReasonFetchFailed, "proxy", "privateSources"))
			Expect(proxy.Requests("")).To(HaveLen(requests))
		})

		It("does not let an App name the proxy itself", func() {
			request.Repository = proxy.Address
			Expect(failure(request)).To(refuseLocal)
			Expect(proxy.Requests("")).To(BeEmpty())
		})

		It("applies to a redirect", func() {
			proxy.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				http.Redirect(w, r, local.URL+r.URL.Path, http.StatusFound)
				return true
			})
			Expect(failure(request)).To(refuseLocal)
		})

		It("applies to an archive or a registry that the index names", func() {
			request.PlainHTTP = true
			proxy.List("web", "1.0.0", local.Address+"/web.tgz", "")
			proxy.List("web", "2.0.0", "oci://"+local.Listener.Addr().String()+"/web:2.0.0", "")
			Expect(failure(request)).To(refuseLocal)
			request.Version = "2.0.0"
			Expect(failure(request)).To(refuseLocal)
		})

		It("applies to a registry's token service", func() {
			request.Repository, request.PlainHTTP = "oci://"+host+"/charts", true
			proxy.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
				realm := strings.Replace(local.URL, "127.0.0.1", "localhost", 1) + "/token"
				w.Header().Set("WWW-Authenticate", `Bearer realm="`+realm+`"`)
				w.WriteHeader(http.StatusUnauthorized)
				return true
			})
			Expect(failure(request)).To(refuseLocal)
		})
	})
})
