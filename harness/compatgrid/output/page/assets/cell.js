const MEMBERS_LISTED = 300;
const panel = document.getElementById("panel");
let details;

async function unpack(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length).map((_, n) => text.charCodeAt(n));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function age(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => seconds >= size) ?? [];
  return `${size ? `${plural(Math.floor(seconds / size), unit)} ago` : "just now"} (${time.slice(0, 16).replace("T", " ")} UTC)`;
}

function showPanel(title, ...content) {
  const close = make("button", { type: "button", class: "plain", onclick: () => panel.close() }, "Close");
  panel.replaceChildren(make("header", {}, make("h2", { id: "panel-title" }, title), close), ...content.filter(Boolean));
  if (!panel.open) panel.showModal();
  panel.scrollTop = 0;
  close.focus();
}

function copyable(title, text) {
  const copy = make("button", { type: "button", class: "copy", "aria-label": `Copy: ${title}` }, "Copy");
  return text && make("section", {}, make("h3", {}, title, copy), make("pre", { tabindex: "0" }, text));
}

function facts(cell, about) {
  const { known, marks } = cell.look;
  const issue = known && document.getElementById(known.anchor);
  const rows = [
    ...marks.map((mark) => [mark[0].toUpperCase() + mark.slice(1), overview.marks[mark]]),
    ["Scenario", cell.scenario.title],
    ["Known issue", known && make("a", { href: `#${known.anchor}` }, issue?.querySelector("h3").textContent ?? known.name)],
    ["Workaround", issue?.querySelector("strong")?.textContent],
    ["Measured", about.time && age(about.time) + (about.seconds ? `, in ${about.seconds} s` : "")],
    ["Last reused", about.reused && age(about.reused)],
    ["Since then", about.attempt && `An attempt ${age(about.attemptTime)} ended in ${about.attempt}`],
    ["Changed since", about.edited],
    ["Source", about.commits],
    ["Tests", about.tests],
    ["Back end", about.backend],
    ["Host", about.host],
    ["Python", about.python],
    ["PyTorch build", about.torchBuild],
    ["Card", about.card],
  ];
  const shown = rows.filter(([, value]) => value);
  return make("dl", { class: "facts" }, shown.map(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]));
}

async function showCell(key) {
  const cell = cells.get(key);
  if (!cell) return showPanel(key, make("p", {}, "This cell is not in the report. It may have left the matrix."));
  const { pins, cells: all } = await (details ??= unpack("details"));
  const [, about] = all.find(([other]) => other === key);
  showPanel(
    key,
    make("p", {}, chip(cell.look), " ", make("span", { class: "aside" }, cell.look.meaning)),
    axisList(cell, cell.block.axes),
    copyable("Error", about.error),
    copyable("Failed tests", about.failed),
    copyable("Reason", about.reason),
    copyable("Notes", about.notes),
    facts(cell, about),
    copyable("Run it again", about.rerun),
    copyable("End of the log", about.log),
    copyable("Installed packages", about.lock.map((n) => pins[n]).join("\n")),
    copyable("Built from source", about.sources),
  );
  for (const log of panel.querySelectorAll("pre")) if (log.textContent === about.log) log.scrollTop = log.scrollHeight;
}

function openCell(key) {
  setView({ cell: key });
  showCell(key);
}

function openSquare(members) {
  if (members.length === 1) return openCell(members[0].key);
  const axes = varying(members);
  const urgent = members.toSorted((a, b) => a.look.urgency - b.look.urgency).slice(0, MEMBERS_LISTED);
  const item = (cell) => make("button", { type: "button", "data-cell": cell.key }, chip(cell.look), spell(cell, axes), cell.count && `: ${cell.count[1]}`);
  showPanel(
    `${plural(members.length, "cell")} of ${members[0].scenario.title}`,
    axisList(members[0], members[0].block.axes.filter((axis) => !axes.includes(axis))),
    make("ul", { class: "members" }, urgent.map((cell) => make("li", {}, item(cell)))),
    members.length > urgent.length && make("p", { class: "aside" }, "There are more; filter the grid to reach them."),
  );
}

panel.addEventListener("close", () => panel.open || setView({ cell: null }));
panel.addEventListener("click", (event) => {
  if (event.target === panel && event.clientX < panel.getBoundingClientRect().left) panel.close();
});
