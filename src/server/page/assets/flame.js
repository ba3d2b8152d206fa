// A profile as a flame graph, with callers above what they call. Choosing a frame widens it.

import { button, count, fill, make } from "./dom.js";

/** A frame with less of the width than this is left out until one above it is widened. */
const LEAST_SHARE = 0.004;

export function flameGraph({ millis, root }) {
  const [graph, caption] = [make("div.flame"), make("figcaption")];
  const describe = ({ name, place, samples }) => {
    const share = `${((100 * samples) / root.samples).toFixed(1)}%`;
    return [name, share, count(samples, "sample"), place].filter(Boolean).join(" · ");
  };
  const tell = (node) => fill(caption, node === root ? `${describe(root)} in ${millis} ms` : describe(node));

  /** `chosen` runs from the root to the frame that has the whole width. */
  const draw = (chosen) => {
    let widest = null;
    const frame = (path) => {
      const node = path.at(-1);
      const shape = `button.frame${node.place ? ".own" : ""}${path.length < chosen.length ? ".above" : ""}`;
      const bar = button(shape, node.name, () => draw(path).focus({ preventScroll: true }));
      bar.onfocus = bar.onmouseenter = () => tell(node);
      if (path.length === chosen.length) widest = bar;
      const next = chosen[path.length];
      const shown = next ? [next] : node.children.filter((it) => it.samples >= LEAST_SHARE * chosen.at(-1).samples);
      const column = (child) => {
        const drawn = frame([...path, child]);
        drawn.style.width = `${next ? 100 : (100 * child.samples) / node.samples}%`;
        return drawn;
      };
      return make("div", bar, make("div.callees", shown.map(column)));
    };
    fill(graph, frame([root]));
    tell(chosen.at(-1));
    return widest;
  };
  draw([root]);
  return make("figure", caption, graph);
}
