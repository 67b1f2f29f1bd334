// Starts the parts of the page, and keeps its notices up to date.
import { startAnnotators } from "./annotators.js";
import { enterItems, startItems, statusOf } from "./browse.js";
import { Desk } from "./desk.js";
import { counted, fill, find, findAll } from "./dom.js";
import { auditItems, doubtfulItems, run } from "./run.js";
import { countUnsaved, drawSaving, startSaving } from "./saving.js";
import { startViews } from "./views.js";
import {
  audit,
  changes,
  countInherited,
  decisions,
  isHidden,
  revealAudit,
  settleInherited,
  startWork,
  storage,
} from "./work.js";

const canDecide = (item) => !isHidden(item) && statusOf(item) !== "gold";
const auditDesk = new Desk(find("#audit"), audit, () => auditItems, { blindly: true });
const decideDesk = new Desk(find("#decide"), decisions, () => doubtfulItems.filter(canDecide), {
  blindly: false,
});

function drawNotices() {
  countUnsaved();
  find("#no-storage").hidden = storage.works;
  const inherited = countInherited();
  find("#restored").hidden = !inherited;
  fill(
    find("#restored span"),
    `This browser has ${counted(inherited, "answer")} from an earlier report in this folder, ` +
      "which this run was not given. They hold only if the same ids still mean the same items.",
  );
  for (const [view, items] of [["#decide", doubtfulItems], ["#items", auditItems]]) {
    const hidden = items.filter(isHidden).length;
    find(`${view} .blind`).hidden = !hidden;
    fill(find(`${view} .blind span`), `Kept back for the audit: ${counted(hidden, "item")}.`);
  }
}

startWork();
startSaving();
startItems();
startAnnotators();
drawNotices();
const redraw = startViews({
  audit: () => auditDesk.enter(),
  decide: (link) =>
    decideDesk.enter(
      run.items.find((item) => `${item.row}` === link.get("row") && canDecide(item)),
    ),
  items: enterItems,
  save: drawSaving,
});

changes.addEventListener("change", drawNotices);
changes.addEventListener("replace", redraw);
find("#keep").addEventListener("click", () => settleInherited(true));
find("#discard").addEventListener("click", () => settleInherited(false));
for (const button of findAll(".blind button")) {
  button.addEventListener("click", revealAudit);
}
