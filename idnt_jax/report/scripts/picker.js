// Choosing a class: a key for each where they are few, and a search where they are many.
// No class is ever the default, so no stray key can give an answer that the user did not name.
import { clickable, fill, find, folded, make, thousands } from "./dom.js";
import { className } from "./item.js";
import { run } from "./run.js";

const MAX_KEYED = 10;
const MAX_OPTIONS = 60;
const allCodes = run.classes.map((_, code) => code);

/** A class that is one character is its own key, and the key 1 must never mean the class 10. */
function classKeys() {
  const names = run.classes.map((name) => name.toLowerCase());
  if (names.every((name) => /^[a-z\d]$/.test(name)) && new Set(names).size === names.length) {
    return names;
  }
  return [...(names.some((name) => /^\W?\d/.test(name)) ? "abcdefghij" : "1234567890")];
}

function option(selector, code, { chosen, guess }, choose) {
  const marks = [code === guess && "best guess", code === chosen && "your answer"].filter(Boolean);
  const note = marks.length > 0 && make("small", marks.join(", "));
  const node = clickable(selector, () => choose(code), className(code), note);
  node.classList.toggle("chosen", code === chosen);
  node.classList.toggle("guess", code === guess);
  return node;
}

/** Every class keeps its place and its key from item to item. */
class KeyPicker {
  keys = classKeys().slice(0, allCodes.length);

  constructor(root, choose) {
    find("input", root).remove();
    this.options = find(".options", root);
    this.options.role = "group";
    this.choose = choose;
  }

  show(state) {
    fill(
      this.options,
      allCodes.map((code) => {
        const node = option("button", code, state, this.choose);
        node.prepend(make("kbd", this.keys[code].toUpperCase()));
        return node;
      }),
    );
  }

  /** What a key does, if anything. */
  action(key) {
    const code = this.keys.indexOf(key.toLowerCase());
    return code >= 0 && (() => this.choose(code));
  }
}

class SearchPicker {
  names = run.classes.map(folded);

  constructor(root, choose) {
    this.input = find("input", root);
    this.options = find(".options", root);
    this.rest = find(".rest", root);
    Object.assign(this.options, { role: "listbox", tabIndex: -1 });
    this.choose = choose;
    this.input.addEventListener("input", () => this.search());
  }

  show(state) {
    this.state = state;
    this.input.value = "";
    this.search();
  }

  search() {
    const typed = this.input.value.trim();
    const query = folded(typed);
    const rank = (code) => {
      const name = this.names[code];
      const tests = [run.classes[code] === typed, name === query, name.startsWith(query)];
      return [...tests, name.includes(` ${query}`), true].indexOf(true);
    };
    const matches = query
      ? allCodes.filter((code) => this.names[code].includes(query)).sort((a, b) =>
        rank(a) - rank(b)
      )
      : [...new Set([...this.state.shortlist, ...allCodes])];
    this.codes = matches.slice(0, MAX_OPTIONS);
    fill(
      this.options,
      this.codes.map((code) =>
        Object.assign(option("div", code, this.state, this.choose), {
          id: `${this.options.id}-${code}`,
          role: "option",
        })
      ),
    );
    const more = matches.length - this.codes.length;
    const hint = more
      ? `Type to find the other ${thousands(more)}.`
      : "↑ ↓ move, and Enter chooses.";
    fill(this.rest, matches.length ? hint : "No class has such a name.");
    this.options.scrollTop = 0;
    this.highlight(query ? 0 : -1);
  }

  highlight(place) {
    this.place = place;
    const nodes = [...this.options.children];
    nodes.forEach((node, at) => node.setAttribute("aria-selected", at === place));
    this.input.setAttribute("aria-activedescendant", nodes[place]?.id ?? "");
  }

  action(key) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (step) {
      return () => {
        this.highlight(Math.max(0, Math.min(this.place + step, this.codes.length - 1)));
        this.options.children[this.place]?.scrollIntoView({ block: "nearest" });
      };
    }
    if (key === "Escape") return this.input.value !== "" && (() => this.show(this.state));
    const code = this.codes[this.place];
    return key === "Enter" && code !== undefined && (() => this.choose(code));
  }
}

export const Picker = allCodes.length <= MAX_KEYED ? KeyPicker : SearchPicker;
