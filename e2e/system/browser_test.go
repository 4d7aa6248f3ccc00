package system

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"pennant.dev/pennant/e2e/checkout"
	"pennant.dev/pennant/e2e/fleet"
)

// serveDashboard runs `pennant ui` until stop or the end of the spec, and returns its address.
func serveDashboard() (address string, stop func()) {
	GinkgoHelper()
	cli, err := checkout.Binary("pennant")
	Expect(err).NotTo(HaveOccurred())
	ctx, cancel := context.WithCancel(context.Background())
	cmd, printed := u.Cluster(fleet.Hub).Command(ctx, cli, "ui", "--port", "0"), gbytes.NewBuffer()
	cmd.Stdout, cmd.Stderr = printed, GinkgoWriter
	Expect(cmd.Start()).To(Succeed())
	stop = func() {
		cancel()
		_ = cmd.Wait() // it was killed
	}
	DeferCleanup(stop)
	Eventually(printed).Should(gbytes.Say(`^http://127\.0\.0\.1:\d+/\w+/\n`))
	return strings.TrimSuffix(string(printed.Contents()), "/\n"), stop
}

// browser is one tab of headless Chromium.
type browser struct{ tab context.Context }

// openBrowser starts the program that PENNANT_BROWSER names, or else any Chromium on the PATH.
func openBrowser() browser {
	GinkgoHelper()
	program := os.Getenv("PENNANT_BROWSER")
	for _, name := range []string{"chromium", "google-chrome"} {
		if program == "" {
			program, _ = exec.LookPath(name)
		}
	}
	if program == "" {
		Skip("found no Chromium; name one in PENNANT_BROWSER")
	}
	process, kill := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.WindowSize(1200, 800),
		// No name resolves, so neither the page nor the browser can reach beyond this machine.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))...)
	DeferCleanup(kill)
	tab, closeTab := chromedp.NewContext(process)
	DeferCleanup(closeTab)
	return browser{tab}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	GinkgoHelper()
	Expect(chromedp.Do(b.tab, steps...)).To(Succeed())
}

// press sends each key's text with its key-down, as a keyboard does, so that the page can swallow it.
func (b browser) press(keys ...string) {
	GinkgoHelper()
	for _, key := range strings.Join(keys, "") {
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []input.DispatchKeyEventParams{down, up} {
			Expect(chromedp.Call(b.tab, input.DispatchKeyEvent, event)).Error().NotTo(HaveOccurred())
		}
	}
}

func (b browser) evaluate(script string) (string, error) {
	return chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+script+")"))
}

// text is what can be read in the element with an ID, on one line.
func (b browser) text(id string) (string, error) {
	text, err := b.evaluate(fmt.Sprintf(`(e => e?.checkVisibility() ? e.innerText : "")(document.getElementById(%q))`, id))
	return oneLine(text), err
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (b browser) prefer(scheme string) {
	GinkgoHelper()
	_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	Expect(err).NotTo(HaveOccurred())
}

// photograph saves the page in the folder that PENNANT_SCREENSHOTS names, if any.
func (b browser) photograph(name string) {
	GinkgoHelper()
	if folder := os.Getenv("PENNANT_SCREENSHOTS"); folder != "" {
		picture, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o600)).To(Succeed())
	}
}
