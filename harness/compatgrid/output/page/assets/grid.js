const EASY_ROWS = 40; // beyond which the rows start as one axis, and a square stands for several cells
const EASY_COLUMNS = 12; // beyond which squares lose their words
const SQUARES_AT_ONCE = 1500; // further rows are drawn as they come into view

/** Groups cells by their values on these axes, in the order of those values. */
function ordered(some, axes) {
  const order = ([a], [b]) => axes.reduce((found, { n }) => found || a.at[n] - b.at[n], 0);
  return [...groupBy(some, (cell) => axes.map(({ n }) => cell.at[n]).join()).values()].sort(order);
}

/** The axes that were asked for where they vary among these cells, and else those that read best. */
function layout(some, wanted) {
  const free = varying(some);
  const named = (name) => free.find((axis) => axis.name === name);
  const widest = (axes) => axes.toSorted((a, b) => b.values.length - a.values.length)[0];
  const chosen = named(wanted.rows);
  const rest = free.filter((axis) => axis !== chosen);
  const usual = rest.find((axis) => axis.name === some[0].block.column);
  const fallback = chosen || (some[0].block.column && rest.length > 1) ? rest.at(-1) : undefined;
  const across = rest.find((axis) => axis.name === wanted.columns) ?? usual ?? fallback;
  let down = chosen ? [chosen] : rest.filter((axis) => axis !== across);
  if (wanted.rows !== "*" && down.length > 1 && ordered(some, down).length > EASY_ROWS) down = [widest(down)];
  const merged = free.filter((axis) => axis !== across && !down.includes(axis));
  return { down, across, merged, fixed: some[0].block.axes.filter((axis) => !free.includes(axis)) };
}

function square(members, axes, dense) {
  if (!members) return make("td", {});
  const parts = [...groupBy(members, (cell) => cell.look.label).values()];
  parts.sort(([a], [b]) => b.look.urgency - a.look.urgency);
  const tests = members.length === 1 ? members[0].count : null;
  // Words give way where there is no room; the symbol, the count and a star for any mark never do.
  const text = ({ length }, { symbol, label, marks }) => {
    const words = dense ? "" : parts.length > 1 ? marks.join(", ") : tests?.[0] ? `${label}, ${tests[0]}` : label;
    const count = !dense && members.length > 1 && ` ${length}`;
    const brief = !dense && tests?.[0].includes(" of ") && make("small", { class: "brief" }, tests[0].replace(" of ", "/"));
    return [symbol, count, marks.length > 0 && make("sup", {}, "*"), words && make("i", {}, ` ${words}`), brief];
  };
  const told = parts.map((part) => (members.length > 1 ? `${part.length} ` : "") + part[0].look.label).join(", ");
  const title = [spell(members[0], axes), told, tests?.[1], members.length === 1 && members[0].look.known?.name].filter(Boolean);
  const button = make(
    "button",
    { type: "button", tabindex: "-1", title: title.join(": "), "aria-label": title.join(": ") },
    parts.map((part) => make("span", { class: part[0].look.tone }, text(part, part[0].look))),
  );
  button.members = members;
  return make("td", { class: parts.length > 1 ? "square mixed" : "square" }, button);
}

function heading(cell, axis, scope, again = false) {
  const text = caption(cell, axis);
  return make("th", { scope, class: [again && "again", text.length > 30 && "long"].filter(Boolean).join(" ") || null }, text);
}

function table(rows, columns, { down, across }) {
  const dense = columns.length > EASY_COLUMNS;
  const axes = across ? [...down, across] : down;
  const names = down.map((axis) => make("th", { scope: "col", class: "axis", rowspan: across && 2 }, axis.name));
  const over = make("th", { scope: "colgroup", class: "axis across", colspan: columns.length }, across?.name ?? "result");
  const drawRow = (row, n) => {
    const squares = groupBy(row, (cell) => across && cell.at[across.n]);
    const firstChange = n ? down.findIndex((axis) => row[0].at[axis.n] !== rows[n - 1][0].at[axis.n]) : 0;
    return make(
      "tr",
      {},
      down.map((axis, depth) => heading(row[0], axis, "row", depth < firstChange)),
      columns.map(([cell]) => square(squares.get(across && cell.at[across.n]), axes, dense)),
    );
  };
  const body = make("tbody", {});
  const watcher = new IntersectionObserver((seen) => seen.some((row) => row.isIntersecting) && drawMore());
  function drawMore() {
    const start = body.rows.length;
    const more = rows.slice(start, start + Math.ceil(SQUARES_AT_ONCE / (columns.length + down.length)));
    body.append(...more.map((row, n) => drawRow(row, start + n)));
    watcher.disconnect();
    if (body.rows.length < rows.length) watcher.observe(body.lastChild);
  }
  drawMore();
  const values = across && make("tr", {}, columns.map(([cell]) => heading(cell, across, "col")));
  const element = make(
    "table",
    { class: dense ? "grid dense" : "grid", onkeydown: moveFocus, onfocusin: keepTabStop },
    make("thead", {}, make("tr", {}, names, over), values),
    body,
  );
  element.querySelector("button").tabIndex = 0;
  return make("div", { class: rows.length > EASY_ROWS ? "scroll tall" : "scroll" }, element);
}

/** The cells of one block, which share their axes. */
function drawBlock(some, wanted) {
  const shape = layout(some, wanted);
  const notes = [];
  let rows = ordered(some, shape.down);
  if (wanted.differences) {
    const kinds = [...groupBy(some, (cell) => cell.look).values()];
    const [[{ look }]] = kinds.sort((a, b) => b.length - a.length || b[0].look.urgency - a[0].look.urgency);
    const differing = rows.filter((row) => row.some((cell) => cell.look !== look));
    if (differing.length < rows.length) notes.push(`Hidden: ${plural(rows.length - differing.length, "row")} of nothing but ${look.label}.`);
    rows = differing;
  }
  if (shape.merged.length) {
    notes.push(`A square stands for every ${shape.merged.map((axis) => axis.name).join(" and ")}, and is split where they disagree.`);
  }
  const columns = ordered(some, shape.across ? [shape.across] : []);
  const looks = [...new Set(some.map((cell) => cell.look))].sort((a, b) => b.urgency - a.urgency);
  const key = new Set(looks.map(({ symbol, marks, label }) => `${symbol}${marks.length ? "*" : ""}\u00a0${label}`));
  return [
    axisList(some[0], shape.fixed),
    rows.length > 0 && table(rows, columns, shape),
    rows.length > 0 && make("p", { class: columns.length > EASY_COLUMNS ? "aside" : "aside key" }, [...key].join("\u2003")),
    notes.length > 0 && make("p", { class: "aside" }, notes.join(" ")),
  ].filter(Boolean);
}

// A table is one stop for Tab; the arrow keys move within it, over any holes.
function moveFocus(event) {
  const here = event.target.closest("td");
  const inRow = [...here.parentElement.querySelectorAll("button")];
  const inColumn = [...here.closest("tbody").rows].map((row) => row.cells[here.cellIndex].firstChild).filter(Boolean);
  const step = (line, by) => line[line.indexOf(event.target) + by] ?? event.target;
  const next = {
    ArrowLeft: step(inRow, -1),
    ArrowRight: step(inRow, 1),
    ArrowUp: step(inColumn, -1),
    ArrowDown: step(inColumn, 1),
    Home: inRow[0],
    End: inRow.at(-1),
  }[event.key];
  if (!next || event.altKey || event.metaKey) return;
  event.preventDefault();
  next.focus();
}

function keepTabStop(event) {
  event.currentTarget.querySelector('[tabindex="0"]').tabIndex = -1;
  event.target.tabIndex = 0;
}
