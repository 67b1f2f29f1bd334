// Making elements and writing numbers. A string always becomes a text node, never markup.

export const { document } = globalThis;
export const find = (selector, root = document) => root.querySelector(selector);
export const findAll = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Replace the children of `node`, leaving out those that a condition turned off. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter(Boolean));
  return node;
}

/** `make("p.quiet.small", ...)` is a paragraph with two classes. */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, ...children);
}

export function clickable(selector, action, ...children) {
  return Object.assign(make(selector, ...children), { type: "button", onclick: action });
}

export const thousands = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${thousands(number)} ${noun}${number === 1 ? "" : "s"}`;
export const cut = (text, limit) => text.length > limit ? `${text.slice(0, limit - 1)}…` : text;

/** An estimate, which is never all or nothing. */
export function percent(share) {
  if (share >= 0.995) return ">99%";
  return share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

/** For a search that ignores case and accents. */
export const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
