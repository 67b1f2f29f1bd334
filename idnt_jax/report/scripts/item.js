// Showing one item: what it is, and the evidence about its label.
import { counted, make, percent, thousands } from "./dom.js";
import { run, tally } from "./run.js";

const MAX_VOTERS = 12;

export const className = (code) => make("bdi", run.classes[code]);

export function picture(item) {
  return item.image && Object.assign(make("img"), { src: item.image, alt: "The item's image" });
}

const ownText = (selector, text) => Object.assign(make(selector, text), { dir: "auto" });

export function content(item, blindly) {
  const text = item.text;
  const fields = (item.fields ?? []).filter(([name]) =>
    !(blindly && run.answerFields.includes(name))
  );
  const bare = !text && !item.image && !fields.length;
  const lookUp = run.hasImages
    ? "This page does not hold the item's image. Look it up by its id."
    : "The run has only this item's id. Look it up in your labelling tool.";
  return [
    text !== item.id && make(bare ? "p.id.alone" : "p.id", make("bdi", item.id)),
    picture(item),
    text && ownText("p.text", text),
    fields.length > 0 &&
    make("dl", fields.flatMap(([name, value]) => [make("dt", name), ownText("dd", value)])),
    (bare || (run.hasImages && !item.image)) && make("p.quiet", lookUp),
  ];
}

function voter(code) {
  const { name, accuracy, flagged, copies } = run.annotators[code];
  const marks = [percent(accuracy), flagged && "flagged", copies && "copies"].filter(Boolean);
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
    const more = best.length - MAX_VOTERS;
    return make(
      "tr",
      make("th", className(code)),
      make("td.chance", meter, chance === undefined ? "less" : percent(chance)),
      make(
        "td",
        best.length ? best.slice(0, MAX_VOTERS).map(voter) : make("span.quiet", "nobody"),
        more > 0 && make("span.quiet", ` and ${thousands(more)} more`),
      ),
    );
  };
  const votes = `${counted(item.votes.length, "vote")}, with each annotator's accuracy`;
  const fixed = item.status === "decided" || item.status === "gold";
  const titles = ["Class", fixed ? "Fixed" : "Chance", votes].map((title) => make("th", title));
  return make(
    "table.rows",
    make("thead", make("tr", titles)),
    make("tbody", candidates(item).map(row)),
  );
}
