// Asks the handler's queries, which live beside this file.

// The handler answers within 30 seconds, so a longer silence is a lost connection.
const patience = 35000;

// ask leaves out empty parameters, and repeats one whose value is an array.
// It fails with an error whose message can be shown.
export async function ask(query, params, signal) {
  const url = new URL(query, import.meta.url);
  for (const [name, values] of Object.entries(params)) {
    for (const value of [values].flat()) if (value || value === 0) url.searchParams.append(name, value);
  }
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), patience);
  // A redirect is a login's, and may lead to another site.
  const response = await fetch(url, { signal: AbortSignal.any([silence.signal, signal].filter(Boolean)), redirect: 'manual' }).catch(() => null);
  clearTimeout(timer);
  const body = await response?.json().catch(() => null);
  signal?.throwIfAborted();
  if (!response) throw new Error('The server cannot be reached.');
  if (response.ok && body) return body;
  if (response.type === 'opaqueredirect' || response.status === 401 || response.status === 403) {
    throw new Error('You are not signed in. Reload the page.');
  }
  throw new Error(body?.error ?? `The server gave an unexpected answer (HTTP ${response.status}).`);
}
