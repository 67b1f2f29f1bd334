// Starts the parts of the page, and keeps its notices up to date.
import { startAnnotators } from "./annotators.js";
import { enterItems, startItems } from "./browse.js";
import { ItemDesk, QueueDesk } from "./desk.js";
import { counted, fill, find, findAll } from "./dom.js";
import { doubtfulItems, run } from "./run.js";
import { countUnsaved, drawSaving, startSaving } from "./saving.js";
import { startViews } from "./views.js";
import {
  audit,
  auditQueue,
  changes,
  countInherited,
  decisions,
  heldBack,
  isOutdated,
  revealAudit,
  settleInherited,
  startWork,
  storage,
} from "./work.js";

function decideQueue() {
  const held = heldBack();
  return doubtfulItems.filter((item) => !held.has(item) && !audit.has(item));
}

const auditDesk = new QueueDesk(find("#audit"), audit, auditQueue);
const decideDesk = new QueueDesk(find("#decide"), decisions, decideQueue);
const itemDesk = new ItemDesk(find("#item"));

function openItem(row) {
  const item = run.items.find((item) => `${item.row}` === row);
  if (item && !heldBack().has(item)) itemDesk.enter(item);
  else location.replace("#/items");
}

function drawNotices() {
  countUnsaved();
  find("#no-storage").hidden = storage.works;
  const outdated = isOutdated();
  find("#outdated").hidden = !outdated;
  for (const desk of findAll(".desk")) desk.inert = outdated;
  const inherited = countInherited();
  find("#restored").hidden = outdated || !inherited;
  fill(
    find("#restored span"),
    `This browser has ${counted(inherited, "answer")} from an earlier report in this folder, ` +
      "which this run was not given. They hold only if the same ids still mean the same items.",
  );
  const held = heldBack();
  for (const [view, items] of [["#decide", doubtfulItems], ["#items", [...held]]]) {
    const hidden = items.filter((item) => held.has(item)).length;
    find(`${view} .blind`).hidden = !hidden;
    fill(
      find(`${view} .blind span`),
      `Kept back for the audit that you have begun: ${counted(hidden, "item")}.`,
    );
  }
}

startWork();
startSaving();
startItems();
startAnnotators();
drawNotices();
const redraw = startViews({
  audit: () => auditDesk.enter(),
  decide: () => decideDesk.enter(),
  item: (_, row) => openItem(row),
  items: enterItems,
  save: drawSaving,
});

changes.addEventListener("change", drawNotices);
changes.addEventListener("replace", redraw);
find("#outdated button").addEventListener("click", () => location.reload());
find("#keep").addEventListener("click", () => settleInherited(true));
find("#discard").addEventListener("click", () => settleInherited(false));
for (const button of findAll(".blind button")) {
  button.addEventListener("click", revealAudit);
}
