// Preloaded into the CLI. Genkit announces an application just before it listens,
// and the CLI forgets one for good if its first health check is refused.
const { setTimeout: sleep } = require('node:timers/promises');

const fetch = globalThis.fetch;
globalThis.fetch = async (url, ...rest) => {
  for (let tries = String(url).includes('/api/__health') ? 600 : 1; ; tries--) {
    try {
      return await fetch(url, ...rest);
    } catch (error) {
      if (tries === 1 || error.cause?.code !== 'ECONNREFUSED') throw error;
      await sleep(100);
    }
  }
};
