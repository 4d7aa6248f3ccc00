package upgrade

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"pennant.dev/pennant/e2e/user"
)

func TestUpgrade(t *testing.T) {
	RegisterFailHandler(Fail)
	log.SetLogger(GinkgoLogr)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Upgrade")
}

const (
	heartbeat = 2 * time.Second

	// upgradedEdge gets the working tree's agent. It is the canary, and has the pin.
	upgradedEdge = "edge-1"
	// releasedEdge keeps the released agent throughout.
	releasedEdge = "edge-2"
)

var (
	edges = []string{upgradedEdge, releasedEdge}
	u     = &user.User{}
)
