// Each status has a word and a shape as well as a colour.
import { el, svg } from './dom.js';

const looks = {
  completed: ['Completed', 'M3 8.5l3.5 3.5 6.5-7.5'],
  paused: ['Paused', 'M5.5 3.5v9M10.5 3.5v9'],
  running: ['Running', 'M8 2.5A5.5 5.5 0 1 1 2.5 8'],
  failed: ['Failed', 'M4 4l8 8M12 4l-8 8'],
  aborted: ['Aborted', 'M4 4h8v8H4z'],
  expired: ['Expired', 'M4 2.5h8l-8 11h8z'],
};

export function statusOf(node) {
  if (node.status === 'pending') return 'running';
  return node.status === 'completed' && node.reason === 'interrupted' ? 'paused' : node.status;
}

export function badge(status, label) {
  const [word, path] = looks[status] ?? [status, 'M4 8h8'];
  const icon = svg('svg', { viewBox: '0 0 16 16', 'aria-hidden': true }, svg('path', { d: path }));
  return el('span.status', { 'data-status': status }, icon, label ?? word);
}

// A detached run has no contents until it ends.
export const unsaved = (node) => node.status === 'pending' || node.status === 'expired';
