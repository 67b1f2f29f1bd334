// Going through items one at a time, to audit them blindly or to decide them on the evidence.
import { counted, cut, document, fill, find, findAll, make, thousands } from "./dom.js";
import { candidates, className, content, evidence } from "./item.js";
import { Picker } from "./picker.js";
import { run } from "./run.js";

const MOVES = { ArrowLeft: "back", ArrowRight: "skip", Delete: "clear", Backspace: "undo" };

export class Desk {
  /** `queue` is a function that gives the items, since work at one desk changes the other's. */
  constructor(root, answers, queue, { blindly }) {
    Object.assign(this, { root, answers, queue, blindly });
    this.picker = new Picker(find(".picker", root), (code) => this.answer(code));
    for (const button of findAll("[data-do]", root)) {
      button.addEventListener("click", () => this[button.dataset.do]());
    }
    document.addEventListener("keydown", (event) => root.hidden || this.press(event));
  }

  /** Open the desk at `item`, or else where the work stopped. */
  enter(item) {
    this.visitor = item;
    const last = this.itemOf(this.answers.log.at(-1));
    const current = this.items.includes(this.item) ? this.item : this.nextOpen(last);
    this.go(item ?? current);
  }

  /** The queue, and before it an item that was picked from the list of all items. */
  get items() {
    const items = this.queue();
    return !this.visitor || items.includes(this.visitor) ? items : [this.visitor, ...items];
  }

  itemOf(step) {
    return run.items.find((item) => item.cell === step?.cell);
  }

  nextOpen(after) {
    const items = this.items;
    return items.slice(items.indexOf(after) + 1).find((item) => !this.isDone(item));
  }

  isDone(item) {
    return this.answers.of(item) !== undefined;
  }

  answer(code) {
    const item = this.item;
    this.answers.set(item, code);
    this.tell(item, className(code));
    this.go(this.nextOpen(item));
  }

  back() {
    const items = this.items;
    this.go(items[this.item ? Math.max(items.indexOf(this.item) - 1, 0) : items.length - 1]);
  }

  skip() {
    const items = this.items;
    this.go(this.item ? items[items.indexOf(this.item) + 1] : this.nextOpen());
  }

  clear() {
    if (!this.answers.given.has(this.item?.cell)) return;
    this.answers.set(this.item, null);
    this.tell(this.item, "Cleared");
    this.go(this.item);
  }

  undo() {
    if (!this.answers.log.length) return;
    const item = this.itemOf(this.answers.undo());
    if (item) this.tell(item, "Undone");
    // Only an item of the queue is safe to show: another may be waiting in the audit.
    this.go(this.items.includes(item) ? item : this.item);
  }

  tell(item, outcome) {
    const name = make("bdi", cut(item.text ?? item.id, 80));
    fill(find(".last", this.root), make("b", outcome), " · ", name);
  }

  press(event) {
    const { key, target } = event;
    const modified = event.ctrlKey || event.metaKey;
    if (event.altKey || event.isComposing || (key === "Enter" && target.closest("a, button"))) {
      return;
    }
    // In the search box these keys edit the text, and one Backspace too many must not undo.
    const editing = target === this.picker.input && (target.value !== "" || key === "Backspace");
    const move = modified ? key === "z" && "undo" : MOVES[key];
    const action = move
      ? !editing && (() => this[move]())
      : !modified && this.item && this.picker.action(key);
    if (!action) return;
    event.preventDefault();
    // A key that is held down may move, but must not answer items unseen.
    if (!event.repeat || key.startsWith("Arrow")) action();
  }

  go(item) {
    this.item = item;
    this.draw();
    const focus = item
      ? this.picker.input ?? find(".subject", this.root)
      : find(".finished", this.root);
    focus.focus({ preventScroll: true });
    const bench = find(".bench", this.root);
    if (bench.getBoundingClientRect().top < 0) bench.scrollIntoView();
  }

  draw() {
    const { root, item, items } = this;
    const done = items.filter((one) => this.isDone(one)).length;
    fill(find(".count", root), `${thousands(done)} of ${thousands(items.length)} done`);
    Object.assign(find("progress", root), { max: items.length || 1, value: done });
    root.classList.toggle("begun", done > 0);
    find(".bench", root).hidden = !item;
    find(".finished", root).hidden = Boolean(item);
    find("[data-do=undo]", root).disabled = !this.answers.log.length;
    find("[data-do=clear]", root).disabled = !this.answers.given.has(item?.cell);
    if (item) {
      this.drawItem(item, `${thousands(items.indexOf(item) + 1)} of ${thousands(items.length)}`);
    } else this.drawEnd(items.length - done, items.length);
  }

  drawItem(item, position) {
    const subject = fill(
      find(".subject", this.root),
      make("p.position", position),
      content(item, this.blindly),
    );
    subject.scrollTop = 0;
    // The focus stays put from item to item, so a screen reader needs telling.
    subject.ariaLive = "polite";
    const hints = this.blindly
      ? { shortlist: [] }
      : { shortlist: candidates(item), guess: item.likeliest[0] };
    this.picker.show({ chosen: this.answers.of(item), ...hints });
    fill(find(".evidence", this.root), !this.blindly && evidence(item));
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
