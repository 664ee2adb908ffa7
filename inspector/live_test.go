package inspector_test

import (
	"context"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
)

func runningTurn(t *testing.T, browser context.Context, s *shop, site *site) {
	s.say("a", numbered(30)...)
	finish := s.detach("a")
	p := site.open(t, browser, sessionA)
	p.see(selected, "Running")
	p.see(".activity", "A turn is running")
	p.see(".entry", "re: question 30")
	finish()
	p.see(selected, "Completed")
	p.see(".entry", "re: wait here")
	p.wait(`!$('.activity').textContent`)
	s.say("a", "fail with a notice, which makes the panel smaller")
	p.poll()
	p.see(".entry", "re: fail")
	assert.Less(t, eval[float64](p, `$('.panel').scrollHeight - $('.panel').scrollTop - $('.panel').clientHeight`), 2.0, "it follows the end")

	// A reader who has scrolled away keeps their place and their focus.
	eval[bool](p, `($('.panel').scrollTop = 100, $('.tree').scrollTop = 300, $('[data-focus=copy]').focus(), true)`)
	row, message := having(".row", "question 20"), having(".entry", "re: question 13")
	places := `[` + row + `, ` + message + `].map((e) => e.getBoundingClientRect().top)`
	p.wait(row)
	before := eval[[]float64](p, places)
	s.say("a", "fail again")
	p.poll()
	p.see(".entry", "re: fail again")
	assert.Equal(t, before, eval[[]float64](p, places))
	assert.Equal(t, "Copy link", eval[string](p, `document.activeElement.textContent`))
}

func hiddenTab(t *testing.T, browser context.Context, s *shop, site *site) {
	s.say("a", "hello")
	p := site.open(t, browser, sessionA)
	p.see(".entry", "re: hello")

	// Hide the tab as the next poll's timer fires, and count the requests that follow from it.
	assert.Zero(t, eval[int](p, `new Promise((resolve) => {
		const {setTimeout, fetch} = window;
		window.setTimeout = (wake, delay) => delay > 2000 ? setTimeout(wake, delay) : setTimeout(() => {
			let requests = 0;
			window.fetch = () => { requests++; };
			Object.defineProperty(document, 'hidden', {value: true, configurable: true});
			wake();
			setTimeout(() => { Object.assign(window, {setTimeout, fetch}); resolve(requests); });
		});
		document.dispatchEvent(new Event('visibilitychange'));
	})`))
	s.say("a", "news")
	eval[bool](p, `(delete document.hidden, document.dispatchEvent(new Event('visibilitychange')))`)
	p.see(".entry", "re: news")
}

func silentServer(t *testing.T, browser context.Context, s *shop, site *site) {
	s.say("a", "hello")
	p := site.open(t, browser, sessionA)
	p.see(".entry", "re: hello")
	site.mute.Store(true)
	// From here on, the page's wait for an answer ends at once.
	eval[bool](p, `!!(window.setTimeout = ((set) => (wake, delay) => set(wake, delay === 35000 ? 0 : delay))(setTimeout))`)
	p.poll()
	p.see("#trouble", "cannot be reached")
}

func thousandTurns(t *testing.T, browser context.Context, s *shop, site *site) {
	s.say("a", numbered(1000)...)
	p := site.open(t, browser, sessionA)
	bounded := func(bytes int64) {
		t.Helper()
		assert.Less(t, eval[int](p, `$$('*').length`), 1000)
		assert.Less(t, site.sent.Swap(0), bytes)
	}
	p.see(".entry", "re: question 1000")
	p.see(selected, "question 1000")
	bounded(300 << 10)

	s.say("a", "news")
	p.poll()
	p.see(".entry", "re: news")
	bounded(20 << 10)

	p.click("a", "First")
	p.see(".pager", "1–40 of 2,002 messages")
	p.click("a", "Later")
	p.see(".pager", "41–80 of")
	p.click(".row", "question 999")
	p.see(".pager", "of 1,998 messages")
	p.press(kb.End)
	p.wait(`$$('.entry').length === 2 && $('` + selected + ` .subject')?.textContent === 'question 1'`)
	bounded(50 << 10)
}
