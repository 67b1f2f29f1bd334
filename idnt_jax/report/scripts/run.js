// What the run put in the page; see listing.py. An item is known by its `cell`, its id in a CSV.
import { find } from "./dom.js";

const data = find("#data").textContent;
export const run = JSON.parse(data);
export const thisReport = digest(data);
export const auditItems = run.audit.map((place) => run.items[place]);
export const doubtfulItems = run.queue.map((place) => run.items[place]);

/** Eight hex digits that follow the text (FNV-1a). */
export function digest(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(16).padStart(8, "0");
}

/** The item's votes as [class, annotators], the commonest first. */
export function tally(item) {
  const voters = new Map();
  item.votes.forEach((label, place) => {
    if (!voters.has(label)) voters.set(label, []);
    voters.get(label).push(item.voters[place]);
  });
  return [...voters].sort((a, b) => b[1].length - a[1].length);
}
