// The user's answers: what they are, undoing them, and keeping them through a reload.
import { auditItems, digest, run } from "./run.js";

// Browsers may give all local files one storage, and two runs may share their ids and classes.
const storageKey = `idnt-jax/1/${location.pathname}/${run.identity}`;
const classCodes = new Map(run.classCells.map((cell, code) => [cell, code]));
const thisReport = digest(JSON.stringify([run.gold, run.decisions, run.items.map((i) => i.votes)]));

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

  replay(log) {
    this.log = log;
    this.given = new Map();
    for (const { cell, label } of log) {
      if (label === null) this.given.delete(cell);
      else this.given.set(cell, classCodes.get(label));
    }
  }

  of(item) {
    return this.given.get(item.cell) ?? this.earlier.get(item.cell);
  }

  /** Those that the run does not have yet. */
  get fresh() {
    return [...this.given].filter(([cell, code]) => this.earlier.get(cell) !== code);
  }

  /** A `code` of null takes the answer back. */
  set(item, code) {
    const label = code === null ? null : run.classCells[code];
    this.replay([...this.log, { cell: item.cell, label, report: thisReport }]);
    store();
  }

  undo() {
    const step = this.log.at(-1);
    this.replay(this.log.slice(0, -1));
    store();
    return step;
  }

  /** Forget the items whose answer has reached the run. */
  restore(log) {
    this.replay(log);
    const arrived = (cell) =>
      this.earlier.has(cell) && this.earlier.get(cell) === this.given.get(cell);
    const isFixed = (cell) => audit.earlier.has(cell);
    this.replay(log.filter(({ cell }) => !arrived(cell) && !isFixed(cell)));
  }
}

export const audit = new Answers("gold", run.gold);
export const decisions = new Answers("decisions", run.decisions);
const bothKinds = [audit, decisions];

function store() {
  try {
    localStorage.setItem(storageKey, JSON.stringify({ gold: audit.log, decisions: decisions.log }));
    storage.works = true;
  } catch {
    storage.works = false;
  }
  announce("change");
}

function load() {
  try {
    const stored = JSON.parse(localStorage.getItem(storageKey));
    for (const answers of bothKinds) answers.restore(stored?.[answers.kind] ?? []);
  } catch {
    storage.works = false;
  }
}

export function startWork() {
  load();
  // Another tab with the same report.
  addEventListener("storage", ({ key }) => {
    if (key !== storageKey) return;
    load();
    announce("change", "replace");
  });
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

let blind = new Set(auditItems);

/** Whether seeing the item's evidence would spoil the audit. */
export const isHidden = (item) => blind.has(item) && audit.of(item) === undefined;

export function revealAudit() {
  blind = new Set();
  announce("change", "replace");
}
