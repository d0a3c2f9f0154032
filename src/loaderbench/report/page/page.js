"use strict";
const filters = document.getElementById("filters");
const table = document.querySelector("#leaderboard table");
const rows = [...table.tBodies[0].rows].map((element) => {
  const levels = {};
  const values = {};
  for (const { dataset, textContent } of element.cells) {
    if (dataset.axis) levels[dataset.axis] = textContent;
    if (dataset.column) values[dataset.column] = Number(dataset.value);
  }
  return { element, levels, values };
});

function filter() {
  const chosen = [...new FormData(filters)].filter(([, level]) => level);
  for (const { element, levels } of rows) {
    element.hidden = chosen.some(([axis, level]) => levels[axis] !== level);
  }
  const shown = rows.filter(({ element }) => !element.hidden).length;
  filters.elements.count.textContent = `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")} cells`;
}

function sortBy(button) {
  const heading = button.parentElement;
  const turned = { ascending: "descending", descending: "ascending" };
  const order = turned[heading.getAttribute("aria-sort")] ?? button.value;
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  // Cells without the measure go last in either order.
  const sign = order === "ascending" ? 1 : -1;
  const key = ({ values }) => (button.name in values ? sign * values[button.name] : Number.MAX_VALUE);
  rows.sort((a, b) => key(a) - key(b));
  table.tBodies[0].replaceChildren(...rows.map(({ element }) => element));
}

filters.hidden = false;
filters.addEventListener("change", filter);
filters.addEventListener("reset", () => setTimeout(filter)); // the event comes before the fields are cleared
addEventListener("pageshow", filter); // a browser may have restored them
for (const button of table.tHead.querySelectorAll("button")) {
  button.addEventListener("click", () => sortBy(button));
}
