/** Each axis of a scenario, with its values over all blocks. Each block's are in order, and are woven together. */
function scenarioAxes(blocks) {
  const axes = new Map();
  for (const { name, values } of blocks.flatMap((block) => block.axes)) {
    const all = axes.get(name) ?? [];
    let place = all.length;
    for (const value of values.toReversed()) {
      if (all.includes(value)) place = all.indexOf(value);
      else all.splice(place, 0, value);
    }
    axes.set(name, all);
  }
  return axes;
}

function drawTables(scenario, axes) {
  const setting = (name) => view.get(`${scenario.name}:${name}`);
  const wanted = { rows: setting("rows"), columns: setting("columns"), differences: setting("differences") !== null };
  const filters = [...axes.keys()].filter((name) => setting(`is:${name}`) !== null);
  const shown = [];
  const drawn = scenario.blocks.flatMap((block) => {
    const tests = filters.map((name) => block.axes.find((axis) => axis.name === name));
    const holds = (cell, axis) => axis && axis.values[cell.at[axis.n]] === setting(`is:${axis.name}`);
    const some = block.cells.filter((cell) => tests.every((axis) => holds(cell, axis)));
    shown.push(some);
    if (block.table !== null && !filters.length) return scenario.tables.get(block.table);
    return some.length ? drawBlock(some, wanted) : [];
  });
  return drawn.length ? [...new Set(drawn), drawTests(scenario, shown.flat())] : [make("p", { class: "aside" }, "No cell matches these filters.")];
}

function drawScenario(scenario) {
  const axes = scenarioAxes(scenario.blocks);
  const ofGrids = scenarioAxes(scenario.blocks.filter((block) => block.table === null));
  const tables = make("div", { class: "tables" }, drawTables(scenario, axes));
  const change = (changes) => {
    setView(changes);
    tables.replaceChildren(...drawTables(scenario, axes));
  };

  // The first option is no choice. A value that a link names is offered even if it has since left the grid.
  function choice(title, name, options, kind = null) {
    const key = `${scenario.name}:${name}`;
    const current = view.get(key);
    if (!options.some(([value]) => value === current)) options = [...options, [current, current]];
    const onchange = ({ target }) => {
      target.classList.toggle("set", target.selectedIndex > 0);
      change({ [key]: options[target.selectedIndex][0] });
    };
    const items = options.map(([value, text]) => make("option", { selected: value === current }, text));
    const select = make("select", { name, onchange, class: current !== null && "set" }, items);
    return make("label", { class: kind }, make("span", {}, title), select);
  }

  const filtered = (name) => view.has(`${scenario.name}:is:${name}`);
  const free = [...axes].filter(([name]) => ofGrids.get(name)?.length > 1 || filtered(name));
  const names = free.filter(([, values]) => values.length > 1).map(([name]) => [name, name]);
  const differences = `${scenario.name}:differences`;
  const toggle = ({ target }) => change({ [differences]: target.checked ? "1" : null });
  const controls = make(
    "div",
    { class: "controls", role: "group", "aria-label": `View of ${scenario.title}` },
    names.length > 1 && [
      choice("Rows", "rows", [[null, "auto"], ["*", "every other axis"], ...names], "layout"),
      choice("Columns", "columns", [[null, "auto"], ...names], "layout"),
    ],
    free.map(([name, values]) => choice(name, `is:${name}`, [[null, "all"], ...values.map((v) => [v, v])])),
    make(
      "label",
      { class: "switch" },
      make("input", { type: "checkbox", name: "differences", checked: view.has(differences), onchange: toggle }),
      " Only differences",
    ),
  );
  document.getElementById(scenario.anchor).querySelector(".drawn").replaceChildren(...(free.length ? [controls] : []), tables);
}

/** Draws a scenario's grids if they are unfolded, and not drawn yet for this view. */
function drawIfOpen(scenario) {
  if (scenario.drawnFor === view || !document.getElementById(scenario.anchor).open) return;
  scenario.drawnFor = view;
  drawScenario(scenario);
}
