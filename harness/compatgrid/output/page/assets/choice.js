// What the cells say about the versions that a visitor has picked. Nothing here touches the page.

const ABSENT = -1; // the cell did not have the package
const UNSAID = -2; // it did not resolve, and did not ask for the package
const NONE = "none";

const selector = JSON.parse(document.getElementById("choices").textContent);
const choices = selector.choices.map((choice, n) => ({ ...choice, n }));

// The cells again, with the passes first, in the order in which they are recommended.
const ranked = selector.cells.map(([key]) => cells.get(key));
selector.cells.forEach(([, has, asked, beside, problem, error], n) => {
  const cell = ranked[n];
  cell.problem = selector.problems[problem];
  cell.error = selector.errors[error];
  cell.beside = beside.map((other) => ranked[other]);
  cell.has = has;
  cell.asked = asked.map((index) => choices[index]);
  // A pass is good only if it has no mark, and nothing failed on the same versions.
  const passed = cell.look.state === "pass" && !cell.look.marks.length;
  cell.isGood = passed && !beside.length;
  cell.isPartly = passed && beside.length > 0;
});

const VERDICTS = {
  works: { symbol: "✓", tone: "pass", meaning: "every run passed" },
  depends: { symbol: "◐", tone: "depends", meaning: "it depends on the other versions" },
  partly: { symbol: "!", tone: "known", meaning: "some failed, and no pass can be relied on" },
  broken: { symbol: "✗", tone: "broken", meaning: "no run passed" },
  untried: { symbol: "?", tone: "untried", meaning: "never really tried" },
};

/** The verdict on these cells. `partFailed` says that some of their versions failed without the rest. */
function verdictOf(some, partFailed = false) {
  const failed = some.some((cell) => cell.problem || cell.isPartly);
  if (some.some((cell) => cell.isGood)) return failed || partFailed ? VERDICTS.depends : VERDICTS.works;
  if (!failed) return VERDICTS.untried;
  // A pass with a mark does not show that the versions work, but they cannot be called broken either.
  return some.some((cell) => cell.look.state === "pass") ? VERDICTS.partly : VERDICTS.broken;
}

/** Splits 2.1.0rc1+cpu into its numbers and the suffix rc1. Returns null for a word or an address. */
function readVersion(text) {
  const found = /^[v=\s]*(\d+(?:\.\d+)*)(\.[*x]?(?![a-z]))?([a-z0-9.]*)(\+.*)?$/.exec(text.toLowerCase());
  return found && { numbers: found[1].split(".").map(Number), isWild: Boolean(found[2]), suffix: found[3] };
}

// The matrix names a Python or a CUDA by its minor version, and then means any release of that.
const isLoose = (choice) => choice.kind === "python" || choice.kind === "cuda";
const isFinal = (version) => !version.suffix || version.suffix.startsWith(".post");

/** Whether a value is what the visitor means. 2.3 means every final release of 2.3, and 2.3.0 only itself. */
function means(choice, wanted, value) {
  if (wanted === value) return true;
  const [mine, its] = [readVersion(wanted), readVersion(value)];
  if (!mine || !its) return false;
  const isExact = mine.numbers.length > 2 && !mine.isWild;
  if (mine.suffix !== its.suffix && (isExact || mine.suffix || !isFinal(its))) return false;
  let length = isExact ? Math.max(mine.numbers.length, its.numbers.length) : mine.numbers.length;
  if (isLoose(choice)) length = Math.min(mine.numbers.length, its.numbers.length);
  if (its.isWild && length > its.numbers.length) return false;
  for (let n = 0; n < length; n++) {
    if ((mine.numbers[n] ?? 0) !== (its.numbers[n] ?? 0)) return false;
  }
  return true;
}

/** Returns 2.3 for 2.3.1. A pre-release, or a word, belongs to no minor version but its own. */
function minorOf(text) {
  const version = readVersion(text);
  if (!version || !(isFinal(version) || version.suffix === "t")) return text;
  return version.numbers.slice(0, 2).join(".") + (version.suffix === "t" ? "t" : "");
}

/** Returns the text that picks only this release: 2.0.0 for 2.0, which would also mean 2.0.1. */
function exactly(choice, value) {
  const version = readVersion(value);
  if (!version || version.suffix || version.isWild || isLoose(choice)) return value;
  return [...version.numbers, 0, 0].slice(0, Math.max(version.numbers.length, 3)).join(".");
}

/** One thing that the visitor has. `fits` holds the indexes of the values that it means. */
function makePick(choice, text) {
  const fits = new Set(text === NONE ? [ABSENT] : []);
  choice.values.forEach((value, n) => means(choice, text, value) && fits.add(n));
  return { choice, text, fits };
}

const valueIn = (cell, choice) => cell.has[choice.n] ?? UNSAID;
const fits = (cell, pick) => pick.fits.has(valueIn(cell, pick.choice));
const lacks = (cell, pick) => [ABSENT, UNSAID].includes(valueIn(cell, pick.choice));
const matching = (picks) => ranked.filter((cell) => picks.every((pick) => fits(cell, pick)));
const packagesAmong = (picks) => picks.filter(({ choice, text }) => choice.kind === "package" && text !== NONE);

/** The cells that went without some of the picks, and had all the others. What breaks them may break the whole. */
function partlyMatching(picks) {
  const packages = packagesAmong(picks);
  return ranked.filter(
    (cell) =>
      packages.some((pick) => fits(cell, pick)) &&
      picks.every((pick) => fits(cell, pick) || lacks(cell, pick)) &&
      !picks.every((pick) => fits(cell, pick)),
  );
}

/** The cells that failed, though they asked for nothing but picked packages. `open` is a choice that is yet to be picked. */
function failuresWithin(picks, open = null) {
  const picked = new Set([open, ...picks.map((pick) => pick.choice)]);
  return ranked.filter(
    (cell) =>
      cell.problem &&
      cell.asked.length > 0 &&
      cell.asked.every((choice) => picked.has(choice)) &&
      picks.every((pick) => fits(cell, pick) || lacks(cell, pick)),
  );
}

/** Where a version that may never have been run would stand among a choice's values. */
function placeOf({ choice, text, fits }) {
  if (fits.size) return [Math.min(...fits), Math.max(...fits)];
  const mine = readVersion(text)?.numbers ?? [];
  const isOlder = (value) => {
    const its = readVersion(value)?.numbers ?? [Infinity];
    const first = its.findIndex((number, n) => number !== (mine[n] ?? 0));
    return first >= 0 && its[first] < (mine[first] ?? 0);
  };
  const place = choice.values.filter(isOlder).length - 0.5;
  return [place, place];
}

/** The cells that ran and differ in one pick, which they have in the next older or the next newer version that ran. */
function nextDoor(picks) {
  return picks.flatMap((pick) => {
    const [low, high] = placeOf(pick);
    const others = matching(picks.filter((one) => one !== pick));
    const byValue = groupBy(others.filter((cell) => cell.problem || cell.isGood || cell.isPartly), (cell) => valueIn(cell, pick.choice));
    const values = [...byValue.keys()].filter((n) => n >= 0).sort((a, b) => a - b);
    return [values.findLast((n) => n < low), values.find((n) => n > high)].flatMap((n) => byValue.get(n) ?? []);
  });
}

/** What a change costs. Another patch is the least, an upgrade less than a downgrade, and Python the most. */
function costOf(cell, pick, [low, high]) {
  if (lacks(cell, pick)) return 2.5;
  const at = valueIn(cell, pick.choice);
  const value = pick.choice.values[at];
  if (value === undefined) return Infinity;
  const steps = at > high ? at - high : low - at + 0.5;
  const size = minorOf(value) === minorOf(pick.text) ? 0.5 : 1;
  return size + (pick.choice.kind === "python" ? 1.2 : 0) + Math.abs(steps) / 1000;
}

/** The cheapest ways to change the picks into some that passed. Each is a list of [choice, its new text or null]. */
function nearestThatWork(picks, most) {
  const places = new Map(picks.map((pick) => [pick, placeOf(pick)]));
  const packages = packagesAmong(picks);
  const best = new Map(); // by the choices that change
  for (const cell of ranked) {
    if (!cell.isGood || (packages.length && packages.every((pick) => lacks(cell, pick)))) continue;
    const changed = picks.filter((pick) => !fits(cell, pick));
    const cost = changed.reduce((sum, pick) => sum + costOf(cell, pick, places.get(pick)), 0);
    const key = changed.map((pick) => pick.choice.name + (lacks(cell, pick) ? "-" : "")).join();
    if (cost < (best.get(key)?.cost ?? Infinity)) best.set(key, { cell, changed, cost });
  }
  const ways = [];
  for (const way of [...best.values()].sort((a, b) => a.cost - b.cost)) {
    const addsNothing = ways.some(({ changed }) => changed.every((pick) => way.changed.includes(pick)));
    if (!addsNothing) ways.push(way);
  }
  const change = (cell, pick) => [pick.choice, lacks(cell, pick) ? null : pick.choice.values[valueIn(cell, pick.choice)]];
  return ways.slice(0, most).map(({ cell, changed }) => changed.map((pick) => change(cell, pick)));
}
