// Answering one item at a time: blindly in the audit, and on the evidence elsewhere.
import { counted, cut, document, fill, find, findAll, make, thousands } from "./dom.js";
import { candidates, className, content, evidence, gist } from "./item.js";
import { Picker } from "./picker.js";
import { run } from "./run.js";
import { answersFor, audit } from "./work.js";

const MOVES = {
  ArrowLeft: "back",
  ArrowRight: "skip",
  Delete: "clear",
  Backspace: "undo",
  Escape: "leave",
};
/** The longest pause within a double click or tap, as systems set it by default. */
const DOUBLE_CLICK_MS = 500;

const itemOf = (step) => run.items.find((item) => item.cell === step?.cell);

class Desk {
  constructor(root) {
    this.root = root;
    this.picker = new Picker(find(".picker", root), (code) => this.answer(code));
    for (const button of findAll("[data-do]", root)) {
      button.addEventListener("click", () => this[button.dataset.do]());
    }
    document.addEventListener("keydown", (event) => {
      if (!root.hidden && !root.inert && !find("dialog[open]")) this.press(event);
    });
    find("#enlarged").addEventListener("click", () => this.arrive());
  }

  /** The second half of a double click or tap was aimed at whatever was here before. */
  arrive() {
    this.root.classList.add("arriving");
    clearTimeout(this.arrival);
    this.arrival = setTimeout(() => this.root.classList.remove("arriving"), DOUBLE_CLICK_MS);
  }

  answer(code) {
    const item = this.item;
    this.answers.set(item, code);
    this.tell(item, className(code));
    this.go(this.after(item));
  }

  clear() {
    if (!this.item || !this.answers.has(this.item)) return;
    this.answers.set(this.item);
    this.tell(this.item, "Taken back");
    this.go(this.item);
  }

  undo() {
    if (!this.canUndo) return;
    const item = itemOf(this.answers.undo());
    if (item) this.tell(item, "Undone");
    // Only an item of this desk is safe to show: another may be waiting in the audit.
    this.go(this.items.includes(item) ? item : this.item);
  }

  tell(item, outcome) {
    const name = make("bdi", cut(gist(item) || item.id, 80));
    fill(find(".last", this.root), make("b", outcome), " · ", name);
  }

  press(event) {
    const { key, target } = event;
    const { input } = this.picker;
    const modified = event.ctrlKey || event.metaKey;
    if (event.altKey || event.isComposing || (key === "Enter" && target.closest("a, button"))) {
      return;
    }
    // Wherever a click has left the focus, what is typed is the name of a class.
    if (!modified && /^\S$/u.test(key)) input?.focus();
    // In the search box these keys edit the text, and one Backspace too many must not undo.
    const editing = target === input && (input.value !== "" || key === "Backspace");
    const move = !editing && this[modified ? key === "z" && "undo" : MOVES[key]]?.bind(this);
    const action = move || (!modified && this.item && this.picker.action(key));
    if (!action) return;
    event.preventDefault();
    // A key that is held down may move, but must not answer items unseen.
    if (!event.repeat || key.startsWith("Arrow")) action();
  }

  go(item) {
    const { root } = this;
    if (item !== this.item) find(".subject", root).scrollTop = 0;
    this.item = item;
    this.arrive();
    find("[data-do=undo]", root).disabled = !this.canUndo;
    find("[data-do=clear]", root).disabled = !item || !this.answers.has(item);
    const bench = Object.assign(find(".bench", root), { hidden: !item });
    if (item) this.drawItem(item);
    this.drawPlace();
    const focus = item ? this.picker.input ?? find(".subject", root) : find(".finished", root);
    focus.focus({ preventScroll: true });
    if (bench.getBoundingClientRect().top < 0) bench.scrollIntoView();
  }

  drawItem(item) {
    const subject = fill(
      find(".subject", this.root),
      content(item, this.blindly, () => this.go(item)),
    );
    // The focus stays put from item to item, so a screen reader needs telling.
    subject.ariaLive = "polite";
    // A label that was given to the run is no guess of the model's.
    const guess = ["open", "accepted"].includes(item.status) ? item.likeliest[0] : undefined;
    const hints = this.blindly ? { shortlist: [] } : { shortlist: candidates(item), guess };
    this.picker.show({ chosen: this.answers.of(item), ...hints });
    fill(find(".evidence", this.root), !this.blindly && evidence(item));
  }
}

/** An item that was opened from the list. It stays in view when it is answered. */
export class ItemDesk extends Desk {
  enter(item) {
    this.items = [item];
    this.answers = answersFor(item);
    fill(find(".last", this.root));
    this.go(item);
  }

  get canUndo() {
    return this.answers.log.at(-1)?.cell === this.item.cell;
  }

  after(item) {
    return item;
  }

  leave() {
    location.hash = "#/items";
  }

  drawPlace() {
    const words = this.answers === audit
      ? "This answer is part of your audit. Change it to correct a slip, and not to agree with " +
        "the votes, or the audit will flatter them."
      : "The class that you choose is your decision, and becomes the label.";
    fill(find(".lead", this.root), words);
  }
}

export class QueueDesk extends Desk {
  /** `queue` is a function that gives the items, since work at one desk changes the other's. */
  constructor(root, answers, queue) {
    super(root);
    Object.assign(this, { answers, queue, blindly: answers === audit });
  }

  get items() {
    return this.queue();
  }

  get canUndo() {
    return this.answers.log.length > 0;
  }

  /** Open the desk where the work stopped. */
  enter() {
    const last = itemOf(this.answers.log.at(-1));
    this.go(this.items.includes(this.item) ? this.item : this.after(last));
  }

  /** The next item that has no answer. */
  after(item) {
    const items = this.items;
    return items.slice(items.indexOf(item) + 1).find((next) => !this.answers.has(next));
  }

  back() {
    const items = this.items;
    this.go(items[this.item ? Math.max(items.indexOf(this.item) - 1, 0) : items.length - 1]);
  }

  skip() {
    const items = this.items;
    this.go(this.item ? items[items.indexOf(this.item) + 1] : this.after());
  }

  drawPlace() {
    const { root, item, items } = this;
    const done = items.filter((one) => this.answers.has(one)).length;
    const outOfAll = (count) => `${thousands(count)} of ${thousands(items.length)}`;
    fill(find(".count", root), `${outOfAll(done)} done`);
    Object.assign(find("progress", root), { max: items.length || 1, value: done });
    root.classList.toggle("begun", done > 0);
    find(".finished", root).hidden = Boolean(item);
    if (item) find(".subject", root).prepend(make("p.position", outOfAll(items.indexOf(item) + 1)));
    else this.drawEnd(items.length - done, items.length);
  }

  drawEnd(left, total) {
    const skipped = `You have reached the end, with ${
      counted(left, "item")
    } left. Skip leads back there.`;
    const words = total
      ? left ? skipped : "Every item here has your answer."
      : "No item is waiting here.";
    fill(find(".finished p", this.root), words);
    find(".finished a", this.root).hidden = !this.answers.fresh.length;
  }
}
