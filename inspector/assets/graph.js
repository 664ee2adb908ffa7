// Lays out and draws the branch graph: newest first, a lane for each open branch.
import { svg } from './dom.js';

export const rowHeight = 52;
const margin = 18;
const colours = 5;

// layOut returns a row for each node, which must come before its parent. A row
// has its node's lane, whether a child is above it, the lanes that pass it by,
// and the [from, to] lines that lead down from its middle.
export function layOut(nodes) {
  const awaited = []; // For each lane, the ID that its line is heading for.
  return nodes.map((node) => {
    let lane = awaited.indexOf(node.id);
    const hasChild = lane >= 0;
    if (!hasChild) lane = awaited.includes(null) ? awaited.indexOf(null) : awaited.length;
    awaited[lane] = null;
    const passing = awaited.flatMap((id, i) => (id ? [i] : []));
    const down = passing.map((i) => [i, i]);
    if (node.parent) {
      // Siblings join at once, in the leftmost of their lanes, which keeps the graph narrow.
      const sibling = awaited.indexOf(node.parent);
      const to = sibling < 0 ? lane : Math.min(lane, sibling);
      if (sibling > lane) {
        down[passing.indexOf(sibling)][1] = lane;
        awaited[sibling] = null;
      }
      awaited[to] = node.parent;
      down.push([lane, to]);
    }
    return { node, lane, hasChild, passing, down, lanes: awaited.length };
  });
}

// drawRow draws one row of a graph that is so many lanes wide.
export function drawRow({ lane, hasChild, passing, down }, lanes, status) {
  const gap = Math.min(16, 112 / lanes);
  const x = (i) => margin + i * gap;
  const middle = rowHeight / 2;
  const bend = rowHeight * 0.8;
  const line = (i, d) => svg('path', { class: `lane${i % colours}`, d });
  return svg('svg', { class: 'graph', width: x(lanes - 1) + 14, height: rowHeight, 'aria-hidden': true },
    (hasChild ? [...passing, lane] : passing).map((i) => line(i, `M${x(i)} 0V${middle}`)),
    down.map(([from, to]) => line(from, `M${x(from)} ${middle}C${x(from)} ${bend} ${x(to)} ${bend} ${x(to)} ${rowHeight}`)),
    svg('circle', { class: `lane${lane % colours}`, 'data-status': status, cx: x(lane), cy: middle, r: 4.5 }));
}
