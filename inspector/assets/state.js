// The tab of custom state and private slots.
import { blank, el } from './dom.js';
import { showAll } from './entry.js';
import { json } from './json.js';

export const stateTab = {
  name: 'state',
  label: 'State',
  query: 'state',
  blocks(state, source) {
    if (!state.custom && !state.slots.length) return [['none', () => blank('No state', 'The agent has set no custom state and no slots.')]];
    if (!state.clipped) return sections(state);
    return [[source.snapshot, () => {
      const draw = (s) => sections(s).map(([, section]) => section());
      const element = el('div.content', draw(state), showAll(async () => element.replaceChildren(...draw(await source.ask('state', { whole: 1 })))));
      return element;
    }]];
  },
};

function sections({ custom, slots }) {
  const section = (text, ...title) => el('section.box', el('h3.caption', title), json(text));
  return [
    custom && [custom, () => section(custom, 'Custom state')],
    ...slots.map((slot) => [slot, () => section(slot.json, el('span.muted', 'Private slot'), el('code.name', slot.name))]),
  ].filter(Boolean);
}
