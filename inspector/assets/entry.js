// Draws a message or an artifact, and its parts.
import { button, el } from './dom.js';
import { number } from './format.js';
import { json } from './json.js';
import { media } from './media.js';
import { badge } from './status.js';

// entryBlock is for sync. Query and source say where the rest of a clipped entry is.
export function entryBlock(entry, query, source) {
  const whole = async () => (await source.ask(query, { whole: entry.index })).entries[0];
  // Clipped entries that look alike may differ. A new turn is taken to leave messages as they are, so they stay open.
  const origin = query === 'messages' ? source.visit : source.snapshot;
  return [[entry, entry.clipped && origin], () => draw(entry, query === 'artifacts', whole)];
}

function draw(entry, isArtifact, whole) {
  const title = isArtifact ? entry.name || 'Unnamed' : entry.role;
  const element = el(isArtifact ? 'article.entry.artifact' : 'article.entry', { 'data-role': entry.role, tabindex: -1 },
    el('header', el('h3', title), el('span.muted', `#${number(entry.index + 1)}`)),
    el('div.parts',
      entry.parts.map((p, i) => part(p, async () => (entry.clipped ? await whole() : entry).parts[i].body)),
      !entry.parts.length && el('p.muted', 'Empty'),
      metadata(entry.metadata),
      entry.clipped && showAll(async () => {
        const full = draw(await whole(), isArtifact, whole);
        element.replaceChildren(...full.children);
        element.focus({ preventScroll: true });
      })));
  return element;
}

// showAll is the button under something clipped. If load fails, it says why.
export function showAll(load) {
  const problem = el('span.problem', { role: 'alert' });
  return el('p.clipped', button('Show all', () => load().catch((error) => { problem.textContent = error.message; })), problem);
}

function part(p, wholeBody) {
  switch (p.kind) {
    case 'text':
      return el('div', el('p.text', { dir: 'auto' }, p.body), metadata(p.metadata));
    case 'reasoning':
      return el('details.aside', el('summary', 'Reasoning'), el('p.text.muted', { dir: 'auto' }, p.body), metadata(p.metadata));
    case 'media':
      return el('div', media(p, wholeBody), metadata(p.metadata));
    default:
      return box(p);
  }
}

const boxTitles = { call: 'Tool call', result: 'Tool result', data: 'Data' };
const waits = { approval: 'Awaiting approval', result: 'No result yet' };

function box(p) {
  return el('details.box', { open: '', 'data-waiting': p.waiting },
    el('summary', el('span.muted', boxTitles[p.kind]), p.name && el('code.name', p.name), p.ref && el('code.muted', p.ref), p.waiting && badge('paused', waits[p.waiting])),
    json(p.body),
    metadata(p.metadata, p.waiting === 'approval')); // It holds the tool's question.
}

function metadata(text, open) {
  return text && el('details.aside', { open: open ? '' : undefined }, el('summary', 'Metadata'), json(text));
}
