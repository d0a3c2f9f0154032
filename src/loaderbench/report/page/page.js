"use strict";
const filters = document.getElementById("filters");
const table = document.querySelector("#leaderboard table");
const groups = [...(table?.tBodies ?? [])].map((element) => ({
  element,
  levels: JSON.parse(element.dataset.levels),
  rows: [...element.querySelectorAll("tr.cell")].map((row) => ({
    element: row,
    library: row.cells[0].textContent,
    values: Object.fromEntries([...row.cells].map(({ dataset }) => [dataset.column, Number(dataset.value)])),
  })),
}));

function filter() {
  const chosen = [...new FormData(filters)].filter(([, level]) => level);
  let [shown, all] = [0, 0];
  for (const { element, levels, rows } of groups) {
    for (const row of rows) {
      row.element.hidden = chosen.some(([axis, level]) => (axis === "library" ? row.library : levels[axis]) !== level);
    }
    const count = rows.filter((row) => !row.element.hidden).length;
    element.hidden = count === 0;
    [shown, all] = [shown + count, all + rows.length];
  }
  filters.elements.count.textContent = `${shown.toLocaleString("en")} of ${all.toLocaleString("en")} cells`;
}

// Rows are sorted within their groups, since only those can be compared.
function sortBy(button) {
  const heading = button.parentElement;
  const turned = { ascending: "descending", descending: "ascending" };
  const order = turned[heading.getAttribute("aria-sort")] ?? button.value;
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  // Cells without the measure go last in either order.
  const sign = order === "ascending" ? 1 : -1;
  const key = ({ values }) => (button.name in values ? sign * values[button.name] : Number.MAX_VALUE);
  for (const { element, rows } of groups) {
    element.append(...rows.sort((a, b) => key(a) - key(b)).map((row) => row.element));
  }
}

if (table) {
  filters.hidden = false;
  filters.addEventListener("change", filter);
  filters.addEventListener("reset", () => setTimeout(filter)); // the event comes before the fields are cleared
  addEventListener("pageshow", filter); // a browser may have restored them
  for (const button of table.tHead.querySelectorAll("button")) {
    button.addEventListener("click", () => sortBy(button));
  }
}
