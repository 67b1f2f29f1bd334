// Showing one item: what it is, and the evidence about its label.
import { clickable, counted, fill, find, make, percent } from "./dom.js";
import { run, tally } from "./run.js";

/** The fields that an audit hides, less those that the user has asked to see. */
const concealed = new Set(run.hiddenFields);

export const className = (code) => make("bdi", run.classes[code]);

export function picture({ image: src }) {
  const image = () => Object.assign(make("img"), { src, alt: "The item's image" });
  const enlarge = () => {
    fill(find("#enlarged button"), image());
    find("#enlarged").showModal();
  };
  return src && Object.assign(clickable("button.picture", enlarge, image()), { title: "Enlarge" });
}

const isFreeText = ([name]) => !run.hiddenFields.includes(name);

/** What the item says, on one line. */
export const gist = ({ text, fields = [] }) =>
  [text, ...fields.filter(isFreeText).map(([, value]) => value)].filter(Boolean).join(" · ");

const ownText = (selector, text) => Object.assign(make(selector, text), { dir: "auto" });

function fieldList(selector, fields) {
  const parts = fields.flatMap(([name, value]) => [make("dt", name), ownText("dd", value)]);
  return fields.length > 0 && make(selector, parts);
}

function fieldSwitches(redraw) {
  const fieldSwitch = (name) => {
    const flip = () => {
      if (!concealed.delete(name)) concealed.add(name);
      redraw();
    };
    return clickable(
      "button.link",
      flip,
      concealed.has(name) ? "Show " : "Hide ",
      make("bdi", name),
    );
  };
  const words = "Hidden, since they may give an answer away:";
  return run.hiddenFields.length > 0 &&
    make("p.concealed", words, run.hiddenFields.map(fieldSwitch));
}

export function content(item, blindly, redraw) {
  const text = item.text;
  const fields = (item.fields ?? []).filter(([name]) => !(blindly && concealed.has(name)));
  const bare = !gist(item) && !item.image;
  const lookUp = run.hasImages
    ? "This page does not hold the item's image. Look it up by its id."
    : "The run has no text for this item. Look it up in your labelling tool.";
  return [
    text !== item.id && make(bare ? "p.id.alone" : "p.id", make("bdi", item.id)),
    picture(item),
    fieldList("dl.free", fields.filter(isFreeText)),
    text && ownText("p.text", text),
    item.partial && make("p.quiet", "This page holds only the beginning of this item's text."),
    fieldList("dl", fields.filter((field) => !isFreeText(field))),
    (bare || (run.hasImages && !item.image)) && make("p.quiet", lookUp),
    blindly && fieldSwitches(redraw),
  ].filter(Boolean);
}

function voter(code) {
  const { name, accuracy, flagged, copies } = run.annotators[code];
  const marks = [percent(accuracy), flagged && "flagged", copies && "same as another"].filter(
    Boolean,
  );
  const tone = flagged ? ".bad" : copies ? ".warn" : "";
  return make(`span.chip${tone}`, make("bdi", name), " ", make("small", marks.join(", ")));
}

/** The classes that are likely or that somebody chose, the model's label first. */
export function candidates(item) {
  const likely = item.likeliest.filter((_, rank) => rank === 0 || item.chances[rank] >= 0.01);
  return [...new Set([...likely, ...tally(item).map(([code]) => code)])];
}

export function evidence(item) {
  const voters = new Map(tally(item));
  const row = (code) => {
    const chance = item.chances[item.likeliest.indexOf(code)];
    const meter = make("span.meter", make("i"));
    meter.firstChild.style.width = `${100 * (chance ?? 0)}%`;
    const best = (voters.get(code) ?? []).toSorted((a, b) =>
      run.annotators[b].accuracy - run.annotators[a].accuracy
    );
    return make(
      "tr",
      make("th", className(code)),
      make("td.chance", meter, chance === undefined ? "less" : percent(chance)),
      make("td", best.length ? best.map(voter) : make("span.quiet", "nobody")),
    );
  };
  const votes = `${counted(item.votes.length, "vote")}, with each annotator's accuracy`;
  const fixed = item.status === "decided" || item.status === "gold";
  const titles = ["Class", fixed ? "Fixed" : "Chance", votes].map((title) => make("th", title));
  return make(
    "table.rows",
    "mean" in item && make("caption", `Expected rating: ${item.mean}`),
    make("thead", make("tr", titles)),
    make("tbody", candidates(item).map(row)),
  );
}
