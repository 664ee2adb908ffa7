// Numbers, times and IDs as people read them.
import { el } from './dom.js';

export const number = (n) => n.toLocaleString('en');

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

// The snapshots of a session share the end of their IDs, and differ at the start.
export const shortID = (id) => id.slice(0, 8);

const styles = {
  full: new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' }),
  day: new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' }),
  clock: new Intl.DateTimeFormat(undefined, { timeStyle: 'short' }),
};

const time = (iso, style) => el('time', { datetime: iso, title: iso }, style.format(new Date(iso)));

export const fullTime = (iso) => time(iso, styles.full);

export function briefTime(iso) {
  const today = new Date(iso).toDateString() === new Date().toDateString();
  return time(iso, today ? styles.clock : styles.day);
}
