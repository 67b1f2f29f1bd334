// The files that the user saves, and the command that takes them.
import { clickable, counted, fill, find, make, thousands } from "./dom.js";
import { digest, run } from "./run.js";
import { audit, decisions, storage } from "./work.js";

const savedNames = new Set();
const quoted = (cell) => /[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;

/** Named by its content, or a browser would save the second as "audit (1).csv" and it be missed. */
function csvFile(stem, noun, { kind, fresh }) {
  const lines = fresh.map(([cell, code]) =>
    `${quoted(cell)},${quoted(run.classCells[code] ?? run.withdrawn)}\n`
  );
  // The byte order mark tells Excel that this is UTF-8.
  const text = `\ufeffitem,label\n${lines.sort().join("")}`;
  const withdrawn = fresh.filter(([, code]) => code === undefined).length;
  const holds = [
    fresh.length > withdrawn && counted(fresh.length - withdrawn, noun),
    withdrawn && `${thousands(withdrawn)} taken back`,
  ].filter(Boolean).join(", ");
  return fresh.length && { name: `${stem}-${digest(text).slice(0, 6)}.csv`, kind, text, holds };
}

const filesToSave = () =>
  [csvFile("audit", "audited item", audit), csvFile("decisions", "decision", decisions)]
    .filter(Boolean);

function commandFor(files) {
  if (run.command) {
    return [run.command.base, ...files.map(({ kind, name }) => `--${kind} ${name}`)].join(" ");
  }
  const isOneOfSeveral = run.question !== null;
  const root = new URL(isOneOfSeveral ? ".." : ".", location.href);
  // On Windows the path begins as "/C:/".
  const folder = decodeURIComponent(root.pathname).replace(/^\/(?=\w:)|\/$/g, "");
  const given = files.map(({ kind, name }) =>
    `${kind}=${JSON.stringify(isOneOfSeveral ? { [run.question]: name } : name)}`
  );
  return [...given, `earlier=${JSON.stringify(folder)}`].join(", ");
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
  find("#save .nothing").hidden = files.length > 0;
  find("#save .steps").hidden = !files.length;
  fill(find("#save .files"), files.map(fileRow));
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
    const unsaved = (file) => !savedNames.has(file.name);
    if (!storage.works && filesToSave().some(unsaved)) event.preventDefault();
  });
}
