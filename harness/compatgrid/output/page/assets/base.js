// These files are joined into one module, in the order that page/__init__.py gives.

const overview = JSON.parse(document.getElementById("overview").textContent);

/** Makes an element. Strings among its children only ever become text. */
function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value || value === "" || value === 0) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// The view lives in the address: #torch=2.3&NAME:rows=numpy&NAME:is:python=3.12&cell=ID. A bare #id is a place on the page.
let view = readView();

function readView() {
  const hash = location.hash.slice(1);
  return new URLSearchParams(hash.includes("=") || !hash ? hash : { at: hash });
}

/** Sets each key, or drops it where its value is null. */
function setView(changes, { push = false } = {}) {
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) view.delete(key);
    else view.set(key, value);
  }
  const hash = view.size === 1 && view.has("at") ? view.get("at") : String(view).replaceAll("%3A", ":");
  history[push ? "pushState" : "replaceState"](null, "", hash ? `#${hash}` : location.href.split("#")[0]);
}

for (const look of overview.looks) {
  Object.assign(look, overview.states[look.state]);
  look.label = look.marks.length ? `${look.state} (${look.marks.join(", ")})` : look.state;
  look.tone = look.marks.length ? `${look.state} weak` : look.state;
}

const cells = new Map();
for (const scenario of overview.scenarios) {
  const ready = document.getElementById(scenario.anchor).querySelectorAll("[data-table]");
  scenario.tables = new Map([...ready].map((element) => [Number(element.dataset.table), element]));
  for (const block of scenario.blocks) {
    block.axes.forEach((axis, n) => (axis.n = n));
    block.cells = block.cells.map(([key, look, ...at]) => ({ key, look: overview.looks[look], at, block, scenario, count: overview.counts[key] }));
    for (const cell of block.cells) cells.set(cell.key, cell);
  }
  scenario.size = scenario.blocks.reduce((sum, block) => sum + block.cells.length, 0);
}

const caption = (cell, axis) => axis.captions[cell.at[axis.n]];
const spell = (cell, axes) => axes.map((axis) => `${axis.name} ${caption(cell, axis)}`).join(", ");
const varying = (some) => some[0].block.axes.filter(({ n }) => some.some((cell) => cell.at[n] !== some[0].at[n]));
const chip = (look) => make("span", { class: `chip ${look.tone}` }, `${look.symbol} ${look.label}`);

function axisList(cell, axes) {
  const item = (axis) => make("span", {}, `${axis.name} `, make("b", {}, caption(cell, axis)));
  return make("p", { class: "fixed" }, axes.map(item));
}
