"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const [search] = all("#filters input");
const [selects, bars, headers, rows] = ["#filters select", "#timeline button", "th", "tbody tr"].map(all);
const texts = new Map(rows.map((row) => [row, row.textContent.toLowerCase()]));
const collator = new Intl.Collator("en", { numeric: true });
let period = null;

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    row.hidden = !(
      words.every((word) => texts.get(row).includes(word)) &&
      selects.every(({ name, value }) => !value || row.dataset[name].split(" ").includes(value)) &&
      (period === null || row.dataset.period === period)
    );
  }
  bars.forEach((bar) => bar.setAttribute("aria-pressed", bar.value === period));
  all("output")[0].value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} shown`;
}

function sort(header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const key = (row) => row.cells[header.cellIndex].dataset.order ?? row.cells[header.cellIndex].textContent;
  headers.forEach((other) => other.removeAttribute("aria-sort"));
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const [body] = all("tbody");
  [...rows].sort((a, b) => sign * collator.compare(key(a), key(b))).forEach((row) => body.append(row));
}

for (const control of [search, ...selects]) control.addEventListener("input", filter);
for (const header of headers) header.addEventListener("click", () => sort(header));
for (const bar of bars) {
  bar.addEventListener("click", () => {
    period = period === bar.value ? null : bar.value;
    filter();
  });
}
// Paper has nothing to click on.
addEventListener("beforeprint", () => all("details").forEach((details) => (details.open = true)));
filter();
