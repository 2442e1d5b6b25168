// The selector's controls: a row of versions for each choice. The picks live in the address, as #torch=2.3&python=3.11.

const OWN_KEYS = ["at", "cell", "for"]; // a package of such a name is capitalised in the address
const keyOf = ({ name }) => (OWN_KEYS.includes(name) ? name[0].toUpperCase() + name.slice(1) : name);
const rows = new Map(); // by choice

/** The choice that a key of the address means, in any case. `ffmpeg` means `conda/ffmpeg`, unless it is a choice itself. */
function choiceOf(key) {
  const find = (name) => choices.find((one) => one.name.toLowerCase() === name && one.kind !== "condition");
  return find(key.toLowerCase()) ?? find(`conda/${key.toLowerCase()}`);
}

/** The picks in the address. One that this report knows nothing of is kept, so that the answer cannot pass over it. */
function readPicks() {
  const picks = new Map();
  for (const [key, text] of view) {
    if (OWN_KEYS.includes(key) || key.includes(":") || !text.trim()) continue;
    const choice = choiceOf(key);
    const name = (choice?.name ?? key).toLowerCase();
    const stranger = { name, label: key, kind: "package", values: [] };
    picks.set(name, makePick(choice ?? stranger, text.trim()));
  }
  return [...picks.values()].sort((a, b) => (a.choice.n ?? Infinity) - (b.choice.n ?? Infinity));
}

/** Takes pairs of a choice and its new text, or null for any version. */
function pick(changes) {
  for (const [choice, text] of changes) {
    const spellings = [...view.keys()].filter((key) => (choiceOf(key)?.name ?? key).toLowerCase() === choice.name.toLowerCase() && !OWN_KEYS.includes(key));
    for (const key of spellings) if (key !== keyOf(choice)) view.delete(key);
    setView({ [keyOf(choice)]: text || null, at: null });
  }
  drawSelector();
}

/** A radio button that picks `text`. `show` gives it the verdict that the pick would get. */
function option(choice, group, text, words = text) {
  const input = make("input", { type: "radio", name: `${group}:${choice.name}`, value: text, onchange: () => pick([[choice, text]]) });
  const symbol = make("b", { "aria-hidden": "true" });
  const element = make("label", { class: "option" }, input, symbol, words);
  const values = [...makePick(choice, text).fits];
  function show(cellsByValue, failedValues) {
    const partFailed = [...values, ABSENT, UNSAID].some((n) => failedValues.has(n));
    const verdict = verdictOf(values.flatMap((n) => cellsByValue.get(n) ?? []), partFailed);
    element.className = `option ${verdict.tone}`;
    element.title = verdict.meaning;
    symbol.textContent = verdict.symbol;
    input.setAttribute("aria-label", `${words}: ${verdict.meaning}`);
    return verdict;
  }
  return { text, input, element, show };
}

function makeRow(choice) {
  const newestFirst = choice.values.toReversed();
  const byMinor = groupBy(newestFirst, minorOf);
  const releaseOptions = (group, values) => values.filter((value) => !value.endsWith("*")).map((value) => option(choice, group, exactly(choice, value), value));
  // With one minor version, its releases need no row of their own.
  const isFlat = byMinor.size === 1 && !newestFirst.some((value) => value.endsWith("*"));
  const options = isFlat ? releaseOptions("minor", newestFirst) : [...byMinor.keys()].map((minor) => option(choice, "minor", minor));
  if (choice.mayBeAbsent) options.push(option(choice, "minor", NONE, choice.kind === "cuda" ? "CPU only" : NONE));
  const any = option(choice, "minor", "", "any");
  const typed = make("input", {
    type: "text",
    name: choice.name,
    placeholder: "or type it",
    "aria-label": `Your version of ${choice.label}`,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    oninput: () => pick([[choice, typed.value.trim()]]),
  });
  const releaseRow = make("div", { class: "options releases", role: "radiogroup", "aria-label": `Release of ${choice.label}` });
  const element = make(
    "div",
    { class: "choice" },
    make("div", { class: "name" }, make("b", {}, choice.label), typed),
    make("div", { class: "options", role: "radiogroup", "aria-label": choice.label }, any.element, options.map((one) => one.element)),
    releaseRow,
  );

  let shownMinor;
  let releases = [];
  function showReleases(minor) {
    if (minor === shownMinor) return; // so that the focus stays
    shownMinor = minor;
    const values = isFlat ? [] : (byMinor.get(minor) ?? []);
    releases = values.some((value) => value !== minor) ? releaseOptions("release", values) : [];
    if (releases.length) releases.unshift(option(choice, "release", minor, `any ${minor}`));
    releaseRow.replaceChildren(...releases.map((one) => one.element));
    releaseRow.hidden = !releases.length;
  }

  /** Marks the pick, and gives each version the verdict that it would get with the other picks. Returns those verdicts. */
  function update(picks) {
    const own = picks.find((one) => one.choice === choice);
    const text = own?.text ?? "";
    const others = picks.filter((one) => one.choice !== choice);
    const cellsByValue = groupBy(matching(others), (cell) => valueIn(cell, choice));
    const failedValues = new Set(failuresWithin(others, choice).map((cell) => valueIn(cell, choice)));
    if (document.activeElement !== typed) typed.value = text;
    showReleases(minorOf(text));
    any.input.checked = !text;
    for (const one of options) one.input.checked = own?.fits.size > 0 && one.text === (isFlat ? exactly(choice, text) : minorOf(text));
    for (const one of releases) one.input.checked = one.text === text;
    return [...options, ...releases].map((one) => one.show(cellsByValue, failedValues));
  }
  return { element, update };
}

function buildSelector() {
  const offered = choices.filter((choice) => choice.kind !== "condition");
  for (const choice of offered) rows.set(choice, makeRow(choice));
  const elements = (some) => some.map((choice) => rows.get(choice).element);
  const more = offered.filter((choice) => !choice.isMain);
  const summary = make("summary", {}, "More: ", make("span", {}, more.map(({ label }) => label).join(", ")));
  const place = document.getElementById("picks");
  place.append(...elements(offered.filter((choice) => choice.isMain)));
  if (more.length) place.append(make("details", {}, summary, elements(more)));
  document.getElementById("clear").addEventListener("click", () => {
    setView({ for: null });
    pick(readPicks().map(({ choice }) => [choice, null]));
  });
}

function drawSelector() {
  const picks = readPicks();
  const used = new Set([...rows.values()].flatMap((row) => row.update(picks)));
  const meanings = Object.values(VERDICTS).filter((verdict) => used.has(verdict));
  document.getElementById("meanings").replaceChildren(...meanings.map((verdict) => make("span", {}, badge(verdict), ` ${verdict.meaning}`)));
  if (picks.some(({ choice }) => rows.has(choice) && !choice.isMain)) document.querySelector("#picks details").open = true;
  drawAnswer(picks);
}
