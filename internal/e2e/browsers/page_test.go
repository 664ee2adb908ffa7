package browsers

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/turnloop-go/turnloop/internal/testrig"
	"github.com/turnloop-go/turnloop/internal/testrig/chromium"
)

var screenshots = flag.String("screenshots", "", "save pictures of the example in this `folder`")

// startWebchat runs two instances of the example on one Redis.
func startWebchat(t *testing.T, program string) *balancer {
	redis := testrig.StartRedis(t).Client(t).Options().Addr
	var instances []*instance
	for range 2 {
		cmd := exec.Command(program, "-addr", "127.0.0.1:0", "-store", "redis://"+redis)
		cmd.Env = []string{} // So that no API key is used.
		stdout, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		i := &instance{kill: sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })}
		t.Cleanup(i.kill)
		for lines := bufio.NewScanner(stdout); i.addr == ""; {
			require.True(t, lines.Scan(), "the example did not start")
			_, i.addr, _ = strings.Cut(strings.TrimSuffix(lines.Text(), "/"), "http://")
		}
		instances = append(instances, i)
	}
	return startBalancer(t, instances...)
}

// tab is an open page, in which an exception fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, browser context.Context, url string) tab {
	ctx, closeTab := chromedp.NewContext(browser)
	t.Cleanup(closeTab)
	chromedp.ListenTarget(ctx, func(event any) {
		if e, ok := event.(*runtime.EventExceptionThrown); ok {
			t.Error(e.ExceptionDetails.Error())
		}
	})
	require.NoError(t, chromedp.Run(ctx)) // The first run's context is the tab's life.
	p := tab{t, ctx}
	p.run(chromedp.EmulateViewport(1200, 820), chromedp.Navigate(url), page.BringToFront())
	return p
}

func (p tab) run(actions ...chromedp.Action) {
	p.t.Helper()
	chromium.Run(p.t, p.ctx, actions...)
}

func (p tab) wait(format string, args ...any) {
	p.t.Helper()
	chromium.Until[bool](p.t, p.ctx, "Boolean("+fmt.Sprintf(format, args...)+")")
}

// press focuses the last element that matches, once it can be, types the text and presses Enter.
func (p tab) press(selector, text string) {
	p.t.Helper()
	p.wait(`((e) => e && (e.focus(), e.select?.(), document.activeElement === e))($$(%q).at(-1))`, selector)
	if text != "" {
		p.run(input.InsertText(text))
	}
	p.run(input.DispatchKeyEvent(input.KeyDown).WithKey("Enter").WithCode("Enter").WithWindowsVirtualKeyCode(13).WithText("\r"))
}

const (
	texts = `$$('article').map((a) => [...a.querySelectorAll('.text')].map((p) => p.textContent).join(''))`
	idle  = `$('#log')?.ariaBusy === 'false'`
)

// shows waits until no turn runs, and the page has exactly these messages.
func (p tab) shows(messages ...string) {
	p.t.Helper()
	p.wait(`%s && %s.join('|') === %q`, idle, texts, strings.Join(messages, "|"))
}

// goesOn waits until the first reply, which counts from one, has grown.
func (p tab) goesOn() {
	p.t.Helper()
	seen := chromium.Until[string](p.t, p.ctx, texts+`[1]`)
	p.wait(`%s[1]?.length > %d`, texts, len(seen))
	assert.True(p.t, strings.HasPrefix(counted(9999), chromium.Until[string](p.t, p.ctx, texts+`[1]`)))
}

func counted(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "%d, ", i+1)
	}
	return text.String() + "done."
}

func TestTheManualHasTheTestedHooks(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/browser.md")
	require.NoError(t, err)
	source, err := os.ReadFile("testdata/react.jsx")
	require.NoError(t, err)
	hooks := regexp.MustCompile("(?s)```jsx\\s+(.+?)```").FindAllSubmatch(manual, -1)
	require.NotEmpty(t, hooks)
	for _, hook := range hooks {
		assert.Contains(t, string(source), string(hook[1]))
	}
}

func TestPagesInChromium(t *testing.T) {
	testrig.NeedNode(t)
	browser, dir := chromium.Start(t), t.TempDir()
	program := filepath.Join(dir, "webchat")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", program, "github.com/turnloop-go/turnloop/examples/webchat").CombinedOutput()
	require.NoError(t, err, "%s", out)

	t.Run("the example", func(t *testing.T) {
		b := startWebchat(t, program)
		t.Run("its own features", func(t *testing.T) { useTheExample(t, browser, b.url) })
		converse(t, browser, b, b.url+"/", func(tab) {})
	})
	t.Run("React", func(t *testing.T) {
		runNode(t, nil, "node_modules/esbuild-wasm/bin/esbuild", "react.jsx", "--bundle", "--jsx=automatic", "--outfile="+filepath.Join(dir, "react.js"))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "index.html"), []byte(`<!doctype html><meta charset="utf-8"><body><script src="react.js"></script>`), 0o600))
		b := startWebchat(t, program)
		b.Handle("/react/", http.StripPrefix("/react", http.FileServer(http.Dir(dir))))
		pollForAnotherTab(t, browser, b.url+"/react/")
		converse(t, browser, b, b.url+"/react/", func(p tab) { p.press("#retry", "") })
	})
}

const booked = "Gladly. I need your approval first.Your table for 2 is booked for 19:30. Enjoy your evening!"

func pollForAnotherTab(t *testing.T, browser context.Context, url string) {
	polling, other := openTab(t, browser, url+"?poll#polled"), openTab(t, browser, url+"#polled")
	other.press("#text", "A table for 2")
	polling.run(page.BringToFront())
	polling.wait(`$('.approve')`)
	other.run(page.BringToFront())
	other.press(".approve", "")
	polling.run(page.BringToFront())
	polling.shows("A table for 2", booked)
	polling.wait(`!$('.approve')`)
}

// converse uses a page by keyboard. retry does what its user must after a lost connection.
func converse(t *testing.T, browser context.Context, b *balancer, url string, retry func(tab)) {
	sendBeforeTheHistoryComes(t, browser, b, url)

	const question = "Count to 9999"
	p := openTab(t, browser, url+"#long")
	p.press("#text", question)
	p.goesOn()
	p.run(chromedp.Reload())
	p.goesOn()
	second := openTab(t, browser, url+"#long")
	second.goesOn()
	second.press("#stop", "")
	second.wait(`%s && $('.stopped')`, idle)
	partial := chromium.Eval[string](t, second.ctx, texts+`[1]`)
	p.run(page.BringToFront())
	p.shows(question, partial)
	p.run(chromedp.Reload())
	p.shows(question, partial)
	p.wait(`$('.stopped')`)

	p.press(".edit", "")
	p.press(".editor :is(input, textarea)", "A table for 2")
	p.wait(`%s && $('.approve')`, idle)
	p.run(chromedp.Reload())
	p.press(".approve", "")
	p.shows("A table for 2", booked)

	const replyID = `(await (await fetch('/agents/assistant/ai-sdk/long/messages')).json())[3].id`
	p.press("#text", "Count to 3")
	p.shows("A table for 2", booked, "Count to 3", counted(3))
	first := chromium.Eval[string](t, p.ctx, replyID)
	p.press(".regenerate", "")
	p.shows("A table for 2", booked, "Count to 3", counted(3))
	assert.NotEqual(t, first, chromium.Eval[string](t, p.ctx, replyID))

	p = openTab(t, browser, url+"#crash")
	p.press("#text", "Count to 100")
	p.wait(texts + `[1]`)
	b.killSender()
	if chromium.Until[string](t, p.ctx, `$('#retry')?.checkVisibility() ? 'failed' : `+texts+`[1]?.endsWith('done.') && 'done'`) == "failed" {
		retry(p)
	}
	p.shows("Count to 100", counted(100))
	p.run(chromedp.Reload())
	p.shows("Count to 100", counted(100))
}

func sendBeforeTheHistoryComes(t *testing.T, browser context.Context, b *balancer, url string) {
	typed := make(chan struct{})
	var loads atomic.Int32
	b.HandleFunc("/agents/assistant/ai-sdk/early/messages", func(w http.ResponseWriter, r *http.Request) {
		if loads.Add(1) > 1 {
			b.proxy.ServeHTTP(w, r)
			return
		}
		select {
		case <-typed:
			fmt.Fprint(w, "[]")
		case <-r.Context().Done():
		}
	})
	p := openTab(t, browser, url+"#early")
	p.wait(`!new MutationObserver(() => {
		window.shown ||= Boolean($('article.user'));
		window.lost ||= shown && !$('article.user');
	}).observe(document.body, {childList: true, subtree: true})`)
	p.press("#text", "Count to 3")
	close(typed)
	p.shows("Count to 3", counted(3))
	assert.False(t, chromium.Eval[bool](t, p.ctx, "lost"), "the question vanished")
}

func useTheExample(t *testing.T, browser context.Context, url string) {
	const markup = `<img src=x onerror="throw 1"> &amp;`
	p := openTab(t, browser, url)
	p.wait(`$('#welcome').checkVisibility()`)
	p.screenshot("welcome")
	p.press("#text", markup)
	p.wait(`%s && $('#chats a span')?.textContent === %q && %s[0] === %[2]q && !$('#log img')`, idle, markup, texts)
	p.press("#rename", "")
	p.press("#renaming input", "Notes on HTML")
	p.wait(`$('#chats a span').textContent === 'Notes on HTML'`)

	p.press("#new", "")
	p.wait(`!$('article')`)
	p.press("#text", "A table for 6, please")
	p.press(".decline", "")
	p.shows("A table for 6, please", "Gladly. I need your approval first.All right, I have booked nothing.")

	p.press("#new", "")
	p.wait(`!$('article')`)
	p.run(chromedp.SetUploadFiles("#file", []string{drawSunset(t)}, chromedp.ByQuery))
	p.wait(`$('#pictures img')`)
	p.press("#text", "Dinner with this view?")
	p.wait(`%s && %s[1]`, idle, texts)
	p.run(chromedp.Reload())
	p.wait(`$('#log img')?.naturalWidth === 300`)
	p.press("#text", "Book a table for 2")
	p.wait(`%s && $('.approve') && $('#chats .waiting') && $$('#chats a').length === 3`, idle)
	p.screenshot("wide")

	p.run(chromedp.EmulateViewport(360, 720))
	p.wait(`!$('#sidebar').checkVisibility() && $$('html, #scroller').every((e) => e.scrollWidth <= e.clientWidth)`)
	p.screenshot("narrow")
	p.press("#menu", "")
	p.screenshot("drawer")
	p.press("#chats a", "")
	p.wait(`!$('#sidebar').checkVisibility() && $('#title').textContent === 'Notes on HTML'`)
	p.press("#delete", "")
	p.press("#deleting .primary", "")
	p.wait(`$$('#chats a').length === 2 && !$('article')`)
}

func (p tab) screenshot(name string) {
	if *screenshots != "" {
		var picture []byte
		p.wait(`$$('img').every((img) => img.naturalWidth)`)
		p.run(chromedp.CaptureScreenshot(&picture))
		require.NoError(p.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}

// drawSunset returns the path of a picture to upload.
func drawSunset(t *testing.T) string {
	picture := image.NewRGBA(image.Rect(0, 0, 300, 130))
	for y := range 130 {
		for x := range 300 {
			shade := color.RGBA{uint8(130 + y), uint8(100 + y*3/4), uint8(200 - y), 255}
			if y > 90 {
				shade = color.RGBA{uint8(160 - y), uint8(170 - y), uint8(230 - y), 255}
			} else if (x-200)*(x-200)+(y-85)*(y-85) < 700 {
				shade = color.RGBA{255, 225, 160, 255}
			}
			picture.Set(x, y, shade)
		}
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "sunset.png"))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, png.Encode(file, picture))
	return file.Name()
}
