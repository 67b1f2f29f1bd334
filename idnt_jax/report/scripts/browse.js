// The list of items, with its search and filters.
import { counted, cut, fill, find, folded, make, percent, thousands } from "./dom.js";
import { className, gist, picture } from "./item.js";
import { run, tally } from "./run.js";
import { answersFor, heldBack } from "./work.js";

const ROWS_AT_ONCE = 50;
const MAX_TALLIES = 4;
const BADGES = {
  open: ["warn", "another look"],
  accepted: ["good", "accepted"],
  decided: ["own", "decided"],
  gold: ["own", "gold"],
  withdrawn: ["warn", "taken back"],
};
const ORDERS = {
  doubt: (a, b) => a.chances[0] - b.chances[0] || a.row - b.row,
  sure: (a, b) => b.chances[0] - a.chances[0] || a.row - b.row,
  row: (a, b) => a.row - b.row,
};
const filters = find("#items form");
let rowLimit = ROWS_AT_ONCE;
/** The item that was opened last. It stays listed until the search changes, whatever its answer. */
let opened;

const labelOf = (item) => answersFor(item).of(item) ?? item.likeliest[0];

function statusOf(item) {
  const answers = answersFor(item);
  if (answers.has(item)) return answers.kind === "gold" ? "gold" : "decided";
  return answers.earlier.has(item.cell) ? "withdrawn" : item.status;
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
  const held = heldBack();
  const matches = (item) =>
    hasStatus(item) && (!label || labelOf(item) === Number(label)) &&
    (!annotator || votes(item).length > 0) &&
    terms.every((term) => searchText(item).includes(term));
  return run.items.filter((item) => !held.has(item) && (item === opened || matches(item)))
    .sort((a, b) => isNamed(b) - isNamed(a) || ORDERS[order](a, b));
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
  const text = gist(item);
  const name = Object.assign(make("a", make("bdi", cut(item.id, 200))), {
    href: `#/item/${item.row}`,
    onclick: () => opened = item,
  });
  const excerpt = text && text !== item.id &&
    Object.assign(make("p", cut(text, 200)), { dir: "auto" });
  return make(
    "tr",
    make("td.item", make("div", picture(item), make("div", name, excerpt))),
    votesCell(item, annotator),
    make(
      "td",
      make("b", className(labelOf(item))),
      ["open", "accepted"].includes(status) && make("span.quiet", ` ${percent(item.chances[0])}`),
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
  const partial = choices.words.trim() && run.items.filter((item) => item.partial).length;
  const unseen = partial &&
    `. The search saw only the beginning of ${counted(partial, "long text")}.`;
  fill(find("#items .found"), counted(found.length, "item"), shown, unseen);
  find("#items .unfold").hidden = !shown;
}

function searchAnew() {
  [rowLimit, opened] = [ROWS_AT_ONCE, undefined];
  drawItems();
}

/** A link may set the filters. Without any, they stay as the user left them. */
export function enterItems(parameters) {
  if (parameters.size) {
    filters.reset();
    for (const [name, value] of parameters) filters.elements[name].value = value;
    searchAnew();
  } else drawItems();
  find(`#items a[href="#/item/${opened?.row}"]`)?.focus({ preventScroll: true });
}

export function startItems() {
  const { label, annotator } = filters.elements;
  const choice = (name, value) => Object.assign(make("option", name), { value });
  run.classes.forEach((name, code) => label.add(choice(cut(name, 60), code)));
  for (const [code, { name }] of Object.entries(run.annotators)) {
    annotator.add(choice(name, code));
  }
  filters.addEventListener("submit", (event) => event.preventDefault());
  filters.addEventListener("input", searchAnew);
  find("#items .unfold").addEventListener("click", () => {
    rowLimit += ROWS_AT_ONCE;
    drawItems();
  });
}
