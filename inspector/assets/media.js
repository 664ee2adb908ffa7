// A media part is shown as its address. Nothing is loaded until the reader
// clicks, and there is no link to it, since a browser may connect to a link early.
import { button, el } from './dom.js';

export function media(part, wholeBody) {
  const problem = el('span.problem', { role: 'alert' });
  const inline = part.body.startsWith('data:');
  const address = inline && part.body.length > 64 ? `${part.body.slice(0, 64)}…` : part.body;
  const element = el('div.box.media', el('div.caption', el('span.muted', 'Media'), part.name && el('code.name', part.name), action(), problem), el('pre', address));

  function action() {
    const onClick = (label, use) => button(label, () => wholeBody().then(use).catch((error) => { problem.textContent = error.message; }));
    if (part.body.startsWith('data:image/')) return onClick('Show image', showImage);
    if (inline) return onClick('Download', (href) => el('a', { href, download: 'media' }).click());
    const host = webHost(part.body);
    if (!host) return el('span.muted', 'Not a web address, so it cannot be opened.');
    return onClick(`Open at ${host}`, (url) => webHost(url) === host && window.open(url, '_blank', 'noopener,noreferrer'));
  }

  // An image element runs no script and loads nothing more, even for SVG.
  function showImage(src) {
    const onerror = () => { problem.textContent = 'This is not an image that the browser can show.'; };
    element.lastChild.replaceWith(el('img', { src, alt: 'The image in this message', onerror }));
  }

  return element;
}

// webHost is the host of an http or https URL, and otherwise empty.
function webHost(text) {
  const url = URL.canParse(text) && new URL(text);
  return url && ['http:', 'https:'].includes(url.protocol) ? url.host : '';
}
