// Keeps a view up to date while its tab is visible.

const slowest = 15000;

// poll runs step now, and then after the milliseconds that it returns, until
// signal aborts. A step that fails is reported to onError and retried ever less often.
export async function poll(step, onError, signal) {
  let backoff = 1000;
  while (!signal.aborted) {
    let delay;
    try {
      delay = await step();
      backoff = 1000;
      showTrouble(null);
    } catch (error) {
      if (signal.aborted) return;
      onError(error);
      delay = backoff = Math.min(2 * backoff, slowest);
    }
    await rest(delay, signal);
  }
}

// rest ends after the delay or, if the tab is hidden, when it is shown again.
function rest(delay, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      if (document.hidden && !signal.aborted) return;
      clearTimeout(timer);
      document.removeEventListener('visibilitychange', wake);
      signal.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, delay);
    document.addEventListener('visibilitychange', wake);
    signal.addEventListener('abort', wake);
  });
}

// showTrouble says that what is on the page may be out of date; null takes that back.
export function showTrouble(error) {
  const banner = document.getElementById('trouble');
  const text = error ? `Not up to date. ${error.message} Trying again…` : '';
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !error;
}
