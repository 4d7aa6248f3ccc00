package cli_test

import (
	"context"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	fleetv1 "pennant.dev/pennant/api/fleet/v1alpha1"
)

var _ = Describe("The dashboard", func() {
	serve := func() *url.URL {
		GinkgoHelper()
		r := pennant("ui", "--port", "0")
		Eventually(r.stdout).Should(gbytes.Say(`\n`), r.log)
		address, err := url.Parse(strings.TrimSpace(string(r.stdout.Contents())))
		Expect(err).NotTo(HaveOccurred())
		return address
	}
	get := func(address string) (status int, header http.Header, body string) {
		GinkgoHelper()
		response, err := http.Get(address)
		Expect(err).NotTo(HaveOccurred())
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		Expect(err).NotTo(HaveOccurred())
		return response.StatusCode, response.Header, string(content)
	}
	BeforeEach(func(ctx context.Context) {
		apply(appYAML("bus", everywhere)).succeeds()
		judgeApp(ctx, "bus", fleetv1.Summary{Selected: 1, Failed: 1})
		judgeCluster(ctx, "edge-1", true, entry("bus", fleetv1.StateFailed, "InstallFailed", "it broke"))
	})

	It("shows nothing without the token in the address that it printed, which is new at each run", func() {
		address, other := serve(), serve()
		for _, prefix := range []string{"", strings.TrimSuffix(other.Path, "/"), address.Path[:len(address.Path)/2]} {
			for _, path := range []string{"/", "/apps", "/apps/" + namespace + "/bus", "/clusters/edge-1", "/static/live.js", "/none"} {
				status, _, body := get("http://" + address.Host + prefix + path)
				Expect(status).To(Equal(http.StatusForbidden), prefix+path)
				Expect(body).To(And(ContainSubstring("'pennant ui' printed"), Not(ContainSubstring(strings.Trim(address.Path, "/")))))
			}
		}
		Expect(address.Path).To(MatchRegexp(`^/\w{26,}/$`))
	})

	It("keeps the token in every link, and out of the Referer header", func() {
		address := serve()
		reference := regexp.MustCompile(`(?:href|src|action)="([^"#]+)"`)
		seen := map[string]bool{}
		for queue := []string{strings.TrimSuffix(address.String(), "/")}; len(queue) > 0; queue = queue[1:] {
			status, header, body := get(queue[0])
			Expect(status).To(Equal(http.StatusOK), queue[0])
			Expect(header.Get("Referrer-Policy")).To(Equal("no-referrer"))
			for _, match := range reference.FindAllStringSubmatch(body, -1) {
				if link := html.UnescapeString(match[1]); !seen[link] {
					Expect(link).To(HavePrefix(address.Path))
					seen[link], queue = true, append(queue, "http://"+address.Host+link)
				}
			}
		}
		Expect(seen).To(HaveKey(address.Path + "clusters/edge-1"))
		Expect(seen).To(HaveKey(address.Path + "apps/" + namespace + "/bus?cluster=edge-1"))
	})
})
