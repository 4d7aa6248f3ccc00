package operator

import (
	"encoding/base64"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	agentv1 "pennant.dev/pennant/api/agent/v1alpha1"
)

var _ = Describe("What an operator says of a resource", func() {
	It("shows none of the App's values and Secrets, while it is installed or afterwards", func() {
		const value, copied, generated = "Tr0ub4dor3xyz", "C0rrectH0rse", "B4ttery5taple"
		s := newSite()
		db := s.resource("Database", "orders")
		db.Secret = "orders-login"
		s.install(s.fromSimpleChart(), s.with(db), func(spec *agentv1.OperatorSpec) {
			spec.Values = s.store([]byte(`{"password":"` + value + `"}`))
			spec.Secrets = s.store(fmt.Appendf(nil, `[{"name":"cloud","data":{"key":%q}}]`,
				base64.StdEncoding.EncodeToString([]byte(copied))))
		})
		Eventually(db.life).Should(Equal(there))
		object{"v1", "Secret", s.target, db.Secret}.create("stringData: {password: " + generated + "}")
		fail := func(verb string) {
			db.report(fmt.Sprintf("{phase: failed, message: %s %s or %s or %s}", verb, value, copied, generated))
		}

		fail("refused")
		Eventually(s.summary).Should(ContainSubstring("refused *** or *** or ***"))

		s.complete(db)
		fail("rejected")
		Eventually(s.summary).Should(ContainSubstring("rejected *** or *** or ***"))
	})
})
