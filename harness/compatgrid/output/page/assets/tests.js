const TESTS_AT_ONCE = 25;
const TEST_RESULTS = {
  f: { symbol: "✗", label: "failed", tone: "fail" },
  k: { symbol: "!", label: "failed as a known issue describes", tone: "known" },
  p: { symbol: "✓", label: "passed", tone: "pass" },
  s: { symbol: "»", label: "skipped", tone: "skipped" },
  n: { symbol: "?", label: "did not run", tone: "missing" },
  u: { symbol: "·", label: "did not fail; the record says no more", tone: "pass weak" },
  "-": { symbol: "–", label: "no such test", tone: "unavailable" },
};
let testGrids;

const resultOf = ({ results, errors }, row) => TEST_RESULTS[errors[row]?.[0] ? "k" : results[row]];

function differs(columns, row) {
  const seen = new Set(columns.map(({ results }) => results[row]));
  return seen.size - seen.has("n") - seen.has("u") > 1 || (seen.has("f") && seen.has("u"));
}

/** A column for each of these cells. Where they are many, those that ended alike share one. */
function testColumns(data, some) {
  const sources = new Map(data.columns.flatMap((column) => column.cells.map((key) => [key, column])));
  const sorted = [...groupBy(some, (cell) => cell.block).values()].flatMap((one) => ordered(one, one[0].block.axes).flat());
  const suites = sorted.filter((cell) => sources.has(cell.key));
  const groups = groupBy(suites, (cell) => (suites.length > EASY_COLUMNS ? sources.get(cell.key) : cell));
  return [...groups.values()].map((members) => ({ ...sources.get(members[0].key), members }));
}

/** A row for each axis that tells the columns apart. */
function testHead(columns) {
  const valueOf = (cell, name) => cell.block.axes.filter((axis) => axis.name === name).map((axis) => caption(cell, axis)).join();
  const values = (some, name) => [...new Set(some.map((cell) => valueOf(cell, name)))];
  const all = columns.flatMap((column) => column.members);
  const names = [...new Set(all.flatMap((cell) => cell.block.axes.map((axis) => axis.name)))];
  const text = (own, every) => (own.length === 1 ? own[0] : own.length === every ? "any" : own.length > 2 ? `${own.length} values` : own.map((one) => one || "unset").join(", "));
  const lines = names.map((name) => [name, values(all, name).length]).filter(([, every]) => every > 1)
    .map(([name, every]) => [name, columns.map(({ members }) => text(values(members, name), every))]);
  if (all.length > columns.length) lines.push(["cells", columns.map(({ members }) => String(members.length))]);
  const line = ([name, texts]) =>
    make("tr", {}, make("th", { scope: "row", class: "axis" }, name), texts.map((one) => make("th", { scope: "col" }, make("span", {}, one))));
  return make("thead", {}, lines.map(line));
}

function showTest(test, column, row) {
  const result = resultOf(column, row);
  const [known, error] = column.errors[row] ?? [];
  const listed = column.members.slice(0, MEMBERS_LISTED);
  const item = (cell) => make("li", {}, make("button", { type: "button", "data-cell": cell.key }, chip(cell.look), spell(cell, cell.block.axes)));
  showPanel(
    `A test of ${listed[0].scenario.title}`,
    make("p", {}, chip(result), known && ` ${known}`),
    copyable("Test", test),
    copyable("Error", error),
    make("h3", {}, plural(column.members.length, "cell")),
    make("ul", { class: "members" }, listed.map(item)),
  );
}

function testRow(test, columns, row) {
  const square = (column) => {
    const { symbol, label, tone } = resultOf(column, row);
    const onclick = () => showTest(test, column, row);
    const button = make("button", { type: "button", tabindex: "-1", title: label, "aria-label": label, onclick }, make("span", { class: tone }, symbol));
    return make("td", { class: "square" }, button);
  };
  const cut = test.split("[")[0].lastIndexOf("::");
  const name = cut < 0 ? test : [make("small", {}, test.slice(0, cut + 2)), test.slice(cut + 2)];
  return make("tr", {}, make("th", { scope: "row" }, name), columns.map(square));
}

function testTable(data, columns, rows) {
  const body = make("tbody", {});
  const more = make("button", { type: "button", class: "plain", onclick: () => drawMore(4 * TESTS_AT_ONCE) });
  function drawMore(count) {
    const next = rows.slice(body.rows.length, body.rows.length + count);
    body.append(...next.map((row) => testRow(data.tests[row], columns, row)));
    more.textContent = `Show more (${(rows.length - body.rows.length).toLocaleString("en")} left)`;
    more.hidden = body.rows.length === rows.length;
  }
  drawMore(TESTS_AT_ONCE);
  body.querySelector("button").tabIndex = 0;
  const kind = columns.length > EASY_COLUMNS ? "grid tests many" : "grid tests";
  const element = make("table", { class: kind, onkeydown: moveFocus, onfocusin: keepTabStop }, testHead(columns), body);
  const used = Object.values(TEST_RESULTS).filter((result) => columns.some((column) => rows.some((row) => resultOf(column, row) === result)));
  return [
    make("div", { class: "scroll tall" }, element),
    more,
    make("p", { class: "aside" }, used.map(({ symbol, label }) => `${symbol}\u00a0${label}`).join("\u2003")),
  ];
}

/** The tests that differ among these cells. Their results are unpacked after the grids are drawn. */
async function fillTests(place, scenario, some) {
  const data = (await (testGrids ??= unpack("test-grids")))[scenario.anchor];
  const columns = testColumns(data, some);
  const rows = [...data.tests.keys()].filter((row) => differs(columns, row));
  if (!rows.length) return;
  const key = `${scenario.name}:test`;
  const found = make("div", {});
  const draw = () => {
    const words = (view.get(key) ?? "").toLowerCase().split(/\s+/);
    const wanted = rows.filter((row) => words.every((word) => data.tests[row].toLowerCase().includes(word)));
    found.replaceChildren(...(wanted.length ? testTable(data, columns, wanted) : [make("p", { class: "aside" }, "No test that differs has this name.")]));
  };
  const oninput = ({ target }) => {
    setView({ [key]: target.value || null, at: null });
    draw();
  };
  const search = make("input", { type: "search", name: "test", placeholder: "Find a test", "aria-label": "Find a test", value: view.get(key), oninput });
  const left = [data.moreTests && plural(data.moreTests, "more test"), data.moreCells && plural(data.moreCells, "more cell")].filter(Boolean);
  draw();
  place.append(make("header", {}, make("h4", {}, `${plural(rows.length, "test")} that ${rows.length > 1 ? "differ" : "differs"}`), search), found);
  if (left.length) place.append(make("p", { class: "aside" }, `${left.join(" and ")} did not fit in this page.`));
}

function drawTests(scenario, some) {
  const place = make("div", { class: "suite" });
  if (scenario.hasTests) fillTests(place, scenario, some);
  return place;
}
