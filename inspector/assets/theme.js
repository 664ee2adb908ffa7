// The theme follows the system's until the reader picks one.

const themes = ['auto', 'light', 'dark'];
const storageKey = 'turnloop-inspector-theme';

// A browser may forbid storage. The choice then lasts until the page closes.
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

export function startTheme(button) {
  let index = Math.max(0, themes.indexOf(stored((s) => s.getItem(storageKey))));
  const apply = () => {
    document.documentElement.dataset.theme = themes[index];
    button.textContent = `Theme: ${themes[index]}`;
  };
  button.addEventListener('click', () => {
    index = (index + 1) % themes.length;
    stored((s) => s.setItem(storageKey, themes[index]));
    apply();
  });
  apply();
}
