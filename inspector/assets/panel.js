// Loads a tab's data and shows it. A tab is {name, label, query, blocks(data, source)};
// one that reads from the bottom up, like a chat, also has merge(shown, fresh).
import { ask } from './api.js';
import { blank, button, el, loading, sync } from './dom.js';

export function panelView(ref, signal) {
  const content = el('div.content');
  const element = el('div.panel', { id: 'panel', role: 'tabpanel', tabindex: 0 }, content);
  let request; // {key, controller} of the latest.
  let shown; // {tab, data}
  let visit = 0; // Counts the reader's moves.
  signal.addEventListener('abort', () => request?.controller.abort());

  function say(message) {
    request?.controller.abort();
    request = shown = undefined;
    element.removeAttribute('aria-busy');
    replace(() => content.replaceChildren(message));
  }

  const atEnd = () => element.scrollHeight - element.scrollTop - element.clientHeight < 8;

  // keepEnd runs a change that may resize the panel. A reader at the end of a conversation stays there.
  function keepEnd(change) {
    const following = shown?.tab.merge && atEnd();
    change();
    if (following) element.scrollTop = element.scrollHeight;
  }

  // replace keeps the focus in the panel if what had it goes away.
  function replace(change) {
    const focused = content.contains(document.activeElement);
    change();
    if (focused && !content.contains(document.activeElement)) element.focus({ preventScroll: true });
  }

  // Unless the reader navigated, this is a new turn arriving, which must not move what they are reading.
  async function load(tab, place, navigated) {
    const key = JSON.stringify([tab.name, place.snapshot, place.before]);
    if (key === request?.key) return;
    if (shown?.tab !== tab) say(loading());
    request?.controller.abort();
    request = { key, controller: new AbortController() };
    const { signal } = request.controller;
    if (navigated) visit++;
    const source = { ...place, visit, ask: (query, params) => ask(query, { ...ref, snapshot: place.snapshot, ...params }) };
    element.setAttribute('aria-busy', true);
    let data;
    try {
      data = await ask(tab.query, { ...ref, snapshot: place.snapshot, before: place.before }, signal);
    } catch (error) {
      if (!signal.aborted) say(blank('This snapshot cannot be shown', error.message, el('br'), button('Try again', () => load(tab, place, true))));
      return;
    }

    element.removeAttribute('aria-busy');
    const previous = shown;
    const live = previous && !navigated;
    if (live && tab.merge && !atEnd()) data = tab.merge(previous.data, data);
    shown = { tab, data };
    keepEnd(() => replace(() => sync(content, tab.blocks(data, source))));
    if (live) return;
    const pagedBack = Number(place.before) === previous?.data.entries?.[0]?.index;
    element.scrollTop = tab.merge && (!place.before || pagedBack) ? element.scrollHeight : 0;
  }

  return { element, say, load, keepEnd };
}
