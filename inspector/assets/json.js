// Colours JSON text without parsing it, which would round large numbers.
import { el } from './dom.js';

// Longer text stays plain, since each token costs an element.
const colourUpTo = 20000;
const token = /("(?:[^"\\]|\\.)*")(:)?|-?\d[\d.eE+-]*|true|false|null/g;

export function json(text) {
  if (text.length > colourUpTo) return el('pre', text);
  const pieces = [];
  let done = 0;
  for (const match of text.matchAll(token)) {
    const [all, string, colon] = match;
    pieces.push(text.slice(done, match.index), el(colon ? 'span.key' : string ? 'span.string' : 'span.literal', string ?? all));
    done = match.index + (string ?? all).length;
  }
  return el('pre', pieces, text.slice(done));
}
