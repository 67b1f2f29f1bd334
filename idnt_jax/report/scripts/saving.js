// The files that the user saves, and the command that takes them.
import { clickable, counted, fill, find, make, thousands } from "./dom.js";
import { digest, run } from "./run.js";
import { audit, decisions, storage } from "./work.js";

const savedNames = new Set();
const quoted = (cell) => /[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;

/** Named by its content, or a browser would save the second as "audit (1).csv" and it be missed. */
function csvFile(stem, noun, rows) {
  const lines = rows.map(([cell, code]) => `${quoted(cell)},${quoted(run.classCells[code])}\n`);
  // The byte order mark tells Excel that this is UTF-8.
  const text = `\ufeffitem,label\n${lines.sort().join("")}`;
  return {
    name: `${stem}-${digest(text).slice(0, 6)}.csv`,
    text,
    holds: counted(rows.length, noun),
  };
}

/** The files to save, by flag. Each replaces the earlier one, so it holds all of its answers. */
function filesToSave() {
  const gold = new Map([...audit.earlier, ...audit.given]);
  const decided = [...new Map([...decisions.earlier, ...decisions.given])];
  const rest = decided.filter(([cell]) => !audit.given.has(cell));
  // Gold that the run took for decisions came by --gold, so replacing that flag would drop it.
  const needsGold = audit.fresh.length > 0;
  const needsDecisions = rest.length > 0 && (needsGold || decisions.fresh.length > 0);
  return {
    gold: needsGold && csvFile("audit", "audited item", [...gold]),
    decisions: needsDecisions && csvFile("decisions", "decision", rest),
  };
}

function commandFor(files) {
  const flags = Object.keys(files);
  if (!run.command) {
    return flags.filter((flag) => files[flag]).map((flag) => `${flag}="${files[flag].name}"`).join(
      ", ",
    );
  }
  const earlier = { ...run.command };
  if (files.decisions && !audit.earlier.size) earlier.gold = "";
  const words = flags.map((flag) => files[flag] ? `--${flag} ${files[flag].name}` : earlier[flag]);
  return [run.command.base, ...words].filter(Boolean).join(" ");
}

function download({ name, text }) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(make("a"), { href, download: name }).click();
  savedNames.add(name);
}

function fileRow(file) {
  const note = make("span.quiet", file.holds, savedNames.has(file.name) && ", saved");
  const save = () => {
    download(file);
    fill(note, `${file.holds}, saved`);
  };
  return make("p", clickable("button.primary", save, `Save ${file.name}`), " ", note);
}

export function drawSaving() {
  const files = filesToSave();
  const wanted = Object.values(files).filter(Boolean);
  find("#save .nothing").hidden = wanted.length > 0;
  find("#save .steps").hidden = !wanted.length;
  fill(find("#save .files"), wanted.map(fileRow));
  // Or else a line would break after a hyphen, within a flag.
  const words = commandFor(files).split(/( )/).map((word) =>
    word === " " ? word : make("span", word)
  );
  fill(find("#command"), words);
  fill(find("#copy"), "Copy");
}

export function countUnsaved() {
  const count = audit.fresh.length + decisions.fresh.length;
  fill(find("#unsaved"), thousands(count)).hidden = !count;
}

export function startSaving() {
  find("#copy").addEventListener("click", async () => {
    // If the clipboard is refused, the command is at least selected.
    globalThis.getSelection().selectAllChildren(find("#command"));
    const copying = navigator.clipboard?.writeText(find("#command").textContent) ??
      Promise.reject();
    fill(find("#copy"), await copying.then(() => "Copied", () => "Press Ctrl C"));
  });
  addEventListener("beforeunload", (event) => {
    const unsaved = (file) => file && !savedNames.has(file.name);
    if (!storage.works && Object.values(filesToSave()).some(unsaved)) event.preventDefault();
  });
}
