// The list of items, with its search and filters.
import { counted, cut, fill, find, folded, make, percent, thousands } from "./dom.js";
import { className, picture } from "./item.js";
import { run, tally } from "./run.js";
import { audit, decisions, isHidden } from "./work.js";

const ROWS_AT_ONCE = 50;
const MAX_TALLIES = 4;
const BADGES = {
  open: ["warn", "another look"],
  accepted: ["good", "accepted"],
  decided: ["own", "decided"],
  gold: ["own", "gold"],
};
const ORDERS = {
  doubt: (a, b) => a.chances[0] - b.chances[0] || a.row - b.row,
  sure: (a, b) => b.chances[0] - a.chances[0] || a.row - b.row,
  row: (a, b) => a.row - b.row,
};
const filters = find("#items form");
let rowLimit = ROWS_AT_ONCE;

const labelOf = (item) => audit.of(item) ?? decisions.of(item) ?? item.likeliest[0];

export function statusOf(item) {
  if (audit.of(item) !== undefined) return "gold";
  return decisions.of(item) === undefined ? item.status : "decided";
}

function searchText(item) {
  item.searchText ??= folded(
    [item.id, item.text, ...(item.fields ?? []).map(([, v]) => v)].join("\n"),
  );
  return item.searchText;
}

function matching({ words, status, label, annotator, order }) {
  const terms = folded(words).split(/\s+/).filter(Boolean);
  const votes = (item) =>
    item.votes.filter((_, at) => !annotator || item.voters[at] === Number(annotator));
  const hasStatus = {
    "": () => true,
    changed: (item) => item.changed,
    differs: (item) => votes(item).some((vote) => vote !== labelOf(item)),
  }[status] ?? ((item) => statusOf(item) === status);
  const isNamed = (item) => item.id === words.trim();
  return run.items.filter((item) =>
    !isHidden(item) && hasStatus(item) && (!label || labelOf(item) === Number(label)) &&
    (!annotator || votes(item).length > 0) && terms.every((term) => searchText(item).includes(term))
  ).sort((a, b) => isNamed(b) - isNamed(a) || ORDERS[order](a, b));
}

function votesCell(item, annotator) {
  const counts = tally(item);
  const chips = counts.slice(0, MAX_TALLIES).map(([code, voters]) =>
    make("span.chip", className(code), " ", make("small", `×${thousands(voters.length)}`))
  );
  const more = counts.slice(MAX_TALLIES).reduce((sum, [, voters]) => sum + voters.length, 0);
  const theirs = annotator && item.votes[item.voters.indexOf(Number(annotator))];
  return make(
    "td.votes",
    chips.length ? chips : make("span.quiet", "no votes"),
    more > 0 && make("span.quiet", ` and ${thousands(more)} more`),
    annotator !== "" &&
      make("p.quiet", make("bdi", run.annotators[annotator].name), " said ", className(theirs)),
  );
}

function itemRow(item, annotator) {
  const status = statusOf(item);
  const [tone, word] = BADGES[status];
  const text = item.text;
  const name = make(status === "gold" ? "span" : "a", make("bdi", cut(item.id, 200)));
  name.href = `#/decide?row=${item.row}`;
  const excerpt = text && text !== item.id &&
    Object.assign(make("p", cut(text, 200)), { dir: "auto" });
  return make(
    "tr",
    make("td.item", make("div", picture(item), make("div", name, excerpt))),
    votesCell(item, annotator),
    make(
      "td",
      make("b", className(labelOf(item))),
      tone !== "own" && make("span.quiet", ` ${percent(item.chances[0])}`),
    ),
    make("td", make(`span.badge.${tone}`, word), item.changed && make("span.badge", "changed")),
  );
}

function drawItems() {
  const choices = Object.fromEntries(new FormData(filters));
  const found = matching(choices);
  const rows = found.slice(0, rowLimit).map((item) => itemRow(item, choices.annotator));
  fill(find("#items tbody"), rows);
  const shown = rows.length < found.length && `, the first ${thousands(rows.length)} shown`;
  fill(find("#items .found"), counted(found.length, "item"), shown);
  find("#items .unfold").hidden = !shown;
}

/** A link may set the filters. Without any, they stay as the user left them. */
export function enterItems(parameters) {
  if (parameters.size) filters.reset();
  for (const [name, value] of parameters) filters.elements[name].value = value;
  drawItems();
}

export function startItems() {
  const { label, annotator } = filters.elements;
  const choice = (name, value) => Object.assign(make("option", name), { value });
  run.classes.forEach((name, code) => label.add(choice(cut(name, 60), code)));
  for (const [code, { name }] of Object.entries(run.annotators)) {
    annotator.add(choice(name, code));
  }
  filters.addEventListener("submit", (event) => event.preventDefault());
  filters.addEventListener("input", () => {
    rowLimit = ROWS_AT_ONCE;
    drawItems();
  });
  find("#items .unfold").addEventListener("click", () => {
    rowLimit += ROWS_AT_ONCE;
    drawItems();
  });
}
