"use strict";
const form = document.getElementById("filters");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function inColumns({ version, state }) {
  const wanted = { version: form.elements.version.value, state: form.elements.state.value };
  return (!wanted.version || version === wanted.version) && (!wanted.state || !state || state === wanted.state);
}

function filter() {
  const words = form.elements.text.value.toLowerCase().split(/\s+/);
  const outcomes = all("[name=outcome]:checked").map((box) => box.value);
  for (const element of all("[data-outcome]")) {
    const { outcome, name } = element.dataset;
    const isNamed = words.every((word) => name.toLowerCase().includes(word));
    element.hidden = !(isNamed && outcomes.includes(outcome) && inColumns(element.dataset));
  }
  for (const cell of all("#grid td, #grid th[data-state]")) cell.hidden = !inColumns(cell.dataset);
  for (const head of all("#grid th[colspan]")) {
    const below = all("#grid th[data-state]").filter((th) => !th.hidden && th.dataset.version === head.dataset.version);
    head.hidden = !below.length;
    head.colSpan = below.length || 1;
  }
  for (const group of all("#grid tbody tr, .scenario")) group.hidden = !group.querySelector("[data-outcome]:not([hidden])");
  form.elements.shown.value = `${all(".case:not([hidden])").length} of ${all(".case").length} cases`;
}

function reveal(hash) {
  const target = document.getElementById(decodeURIComponent(hash.slice(1)));
  if (!target?.matches(".case")) return;
  if (target.hidden) {
    form.reset();
    filter();
  }
  target.open = true;
  target.scrollIntoView();
}

form.hidden = false;
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) reveal(link.hash);
});
window.addEventListener("hashchange", () => reveal(location.hash));
window.addEventListener("pageshow", filter);
filter();
reveal(location.hash);
