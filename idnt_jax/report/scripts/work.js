// The user's answers: what they are, undoing them, and keeping them through a reload.
import { auditItems, run, thisReport } from "./run.js";

// Browsers may give all local files one storage, and two runs may share their ids and classes.
const newestKey = `idnt-jax/1/${location.pathname}`;
const storageKey = `${newestKey}/${run.identity}`;
const classCodes = new Map(run.classCells.map((cell, code) => [cell, code]));

/** Sends "change" for every change, and "replace" too for one that no desk made. */
export const changes = new EventTarget();
export const storage = { works: true };
const announce = (...kinds) => kinds.forEach((kind) => changes.dispatchEvent(new Event(kind)));

/** The answers of one kind. `log` is every step taken, so undoing is dropping the last. */
class Answers {
  constructor(kind, earlier) {
    this.kind = kind;
    /** Those that the run was given. */
    this.earlier = new Map(earlier);
    this.replay([]);
  }

  /** In `given`, an earlier answer that is withdrawn has the code `undefined`. */
  replay(log) {
    this.log = log;
    this.given = new Map();
    for (const { cell, label } of log) {
      if (label === null) this.given.delete(cell);
      else this.given.set(cell, classCodes.get(label));
    }
  }

  of({ cell }) {
    return (this.given.has(cell) ? this.given : this.earlier).get(cell);
  }

  has(item) {
    return this.of(item) !== undefined;
  }

  /** Those that the run does not have yet. */
  get fresh() {
    return [...this.given].filter(([cell, code]) => this.earlier.get(cell) !== code);
  }

  /** Without a `code`, the answer is taken back. */
  set({ cell }, code) {
    const label = run.classCells[code] ?? (this.earlier.has(cell) ? run.withdrawn : null);
    this.replay([...this.log, { cell, label, report: thisReport }]);
    store();
  }

  undo() {
    const step = this.log.at(-1);
    this.replay(this.log.slice(0, -1));
    store();
    return step;
  }

  /** Of what was answered in earlier reports, forget whatever has reached the run. */
  restore(log) {
    this.replay(log.filter((step) => step.report !== thisReport));
    const pending = new Map(this.fresh);
    this.replay(log.filter((step) => step.report === thisReport || pending.has(step.cell)));
  }
}

export const audit = new Answers("gold", run.gold);
export const decisions = new Answers("decisions", run.decisions);
const bothKinds = [audit, decisions];

/** Storage may be refused or full at any time. */
function withStorage(action) {
  try {
    return action(localStorage);
  } catch {
    storage.works = false;
  }
}

/** A page is read from its file as it opens, so the last to open is the folder's newest report. */
export const isOutdated = () =>
  (withStorage((stored) => stored.getItem(newestKey)) ?? thisReport) !== thisReport;

function store() {
  const logs = JSON.stringify({ gold: audit.log, decisions: decisions.log });
  storage.works = true;
  if (!isOutdated()) withStorage((stored) => stored.setItem(storageKey, logs));
  announce("change");
}

function load() {
  if (isOutdated()) return;
  withStorage((stored) => {
    const logs = JSON.parse(stored.getItem(storageKey));
    for (const answers of bothKinds) answers.restore(logs?.[answers.kind] ?? []);
  });
}

export function startWork() {
  withStorage((stored) => stored.setItem(newestKey, thisReport));
  load();
  // What has reached the run must not come back in a later round as if it were new.
  if (storage.works) store();
  const catchUp = () => {
    load();
    announce("change", "replace");
  };
  // Another tab has worked in this folder, perhaps while this page slept in the browser's history.
  addEventListener("storage", ({ key }) => [newestKey, storageKey].includes(key) && catchUp());
  addEventListener("pageshow", ({ persisted }) => persisted && catchUp());
}

/** How many answers were given in a report that this one has replaced. */
export function countInherited() {
  const inherited = ({ log, given }) => {
    const lastSteps = new Map(log.map((step) => [step.cell, step]));
    return [...given.keys()].filter((cell) => lastSteps.get(cell).report !== thisReport).length;
  };
  return inherited(audit) + inherited(decisions);
}

export function settleInherited(keep) {
  for (const answers of bothKinds) {
    const kept = answers.log.filter((step) => keep || step.report === thisReport);
    answers.replay(kept.map((step) => ({ ...step, report: thisReport })));
  }
  store();
  announce("replace");
}

/** The answers that hold the item's label, or would. A decision stands over an audit's answer. */
export const answersFor = (item) =>
  !decisions.has(item) && (audit.has(item) || audit.earlier.has(item.cell)) ? audit : decisions;

/** Whoever decided an item has seen its votes. The others are a random sample of the undecided. */
export const auditQueue = () => auditItems.filter((item) => !decisions.has(item));

let revealed = false;

/** The items whose evidence would spoil an audit under way, which is one that has an answer. */
export function heldBack() {
  const queue = auditQueue();
  const waiting = queue.filter((item) => !audit.has(item));
  return new Set(revealed || waiting.length === queue.length ? [] : waiting);
}

export function revealAudit() {
  revealed = true;
  announce("change", "replace");
}
