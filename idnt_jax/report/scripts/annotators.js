// Sorting and searching the annotators. Each is a <tbody>, so that the evidence moves with the row.
import { fill, find, findAll, folded, make } from "./dom.js";
import { gist } from "./item.js";
import { run } from "./run.js";

const collator = new Intl.Collator(undefined, { numeric: true });

function sortKey(body, column) {
  const cell = body.rows[0].cells[column];
  return cell.dataset.key ?? cell.textContent.trim();
}

function sortBy(heading) {
  const table = heading.closest("table");
  const ascending = heading.getAttribute("aria-sort") !== "ascending";
  const key = (body) => sortKey(body, heading.cellIndex);
  const compare = heading.dataset.sort === "number" ? (a, b) => a - b : collator.compare;
  const sign = ascending ? 1 : -1;
  table.append(...[...table.tBodies].sort((a, b) => sign * compare(key(a), key(b))));
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
}

/** Links to those of an annotator's best or worst items that the page holds. */
function showExamples(list) {
  const rows = list.dataset.rows.split(" ");
  const items = run.items.filter((item) => rows.includes(`${item.row}`));
  const example = (item) => {
    const image = item.image && Object.assign(make("img"), { src: item.image, alt: "" });
    const link = make("a", image, make("bdi", gist(item) || item.id));
    return make("li", Object.assign(link, { href: `#/item/${item.row}` }));
  };
  fill(list, items.map(example));
  list.parentNode.querySelector(".such").hidden = !items.length;
}

export function startAnnotators() {
  for (const heading of findAll("th[data-sort]")) {
    heading.addEventListener("click", () => sortBy(heading));
  }
  for (const button of findAll("button.open")) {
    button.addEventListener("click", () => {
      const more = button.closest("tbody").rows[1];
      more.hidden = !more.hidden;
      more.querySelectorAll("[data-rows]").forEach(showExamples);
      button.setAttribute("aria-expanded", !more.hidden);
    });
  }
  find("#annotators input").addEventListener("input", ({ target }) => {
    for (const body of find("#annotators table").tBodies) {
      body.hidden = !folded(sortKey(body, 0)).includes(folded(target.value.trim()));
    }
  });
}
