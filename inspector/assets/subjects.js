// Fetches the line of text that names a snapshot, for rows that are in view.
import { ask } from './api.js';
import { unsaved } from './status.js';

const perRequest = 50;

export function subjectCache(ref, onLoad, signal) {
  const known = new Map();
  let wanted = [];
  let busy = false;

  // One request runs at a time, so rows that were scrolled past are never asked for.
  async function load() {
    const ids = wanted.filter((node) => !unsaved(node) && !known.has(node.id)).slice(0, perRequest).map((node) => node.id).reverse();
    if (busy || !ids.length) return;
    busy = true;
    // A row is usable without its subject, and the next draw asks again.
    const subjects = await ask('subjects', { ...ref, snapshot: ids }, signal).catch(() => null);
    busy = false;
    if (!subjects) return;
    ids.forEach((id, i) => known.set(id, subjects[i]));
    onLoad();
  }

  return {
    get: (node) => known.get(node.id),
    want(nodes) {
      wanted = nodes;
      load();
    },
  };
}
