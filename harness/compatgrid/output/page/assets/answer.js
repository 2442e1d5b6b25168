// The selector's answer: the verdict, the line to copy, what is broken, and what was never tried.

const PROBLEMS_SHOWN = 4; // further ones are folded
const VERSIONS_LISTED = 4;
let pipLines;
let pinsAll = null; // until the visitor says, it depends on the cell

const badge = ({ symbol, tone }, text) => make("span", { class: `chip ${tone}` }, text ? `${symbol} ${text}` : symbol);
const cellLink = (cell, text) => make("a", { href: `#${new URLSearchParams({ cell: cell.key })}`, "data-cell": cell.key }, text);
const block = (title, ...content) => make("section", {}, make("h3", {}, title), content);
const aside = (...content) => make("p", { class: "aside" }, content);
const listed = (words) => new Intl.ListFormat("en-GB").format(words);
const named = (choice, text) => (text === NONE ? `no ${choice.label}` : `${choice.label} ${text}`);
const spellPicks = (picks) => listed(picks.map(({ choice, text }) => named(choice, text)));

/** The versions of a choice that these cells had, such as "numpy 2.0.2, 2.2.6". Empty if it is not known. */
function versionsAmong(some, choice) {
  const indexes = [...new Set(some.map((cell) => valueIn(cell, choice)))].sort((a, b) => a - b);
  const values = indexes.filter((n) => n >= 0).map((n) => choice.values[n]);
  if (!values.length) return indexes.every((n) => n === ABSENT) && choice.kind === "package" ? named(choice, NONE) : "";
  if (values.length <= VERSIONS_LISTED) return named(choice, values.join(", "));
  return named(choice, `${values[0]} to ${values.at(-1)} (${values.length} releases)`);
}

function countLooks(some) {
  const parts = [...groupBy(some, (cell) => cell.look.label).values()];
  parts.sort(([a], [b]) => b.look.urgency - a.look.urgency);
  return parts.map((part) => `${part.length.toLocaleString("en")} ${part[0].look.label}`).join(", ");
}

function headlineOf(verdict, some, partFailed) {
  if (verdict === VERDICTS.works) return "Works";
  if (verdict === VERDICTS.depends) return "Works with the right other versions";
  if (verdict === VERDICTS.partly) return some.some((cell) => cell.isPartly) ? "Works only in part" : "Failed in some runs, and not shown to work";
  if (verdict === VERDICTS.untried) return (some.length ? "Not shown to work" : "Never tried") + (partFailed ? ", and a part of it failed" : "");
  const failed = some.filter((cell) => cell.problem);
  if (failed.every((cell) => ["conflict", "unavailable"].includes(cell.look.state))) return "Could not be installed";
  const marks = failed[0].look.marks.filter((mark) => failed.every((cell) => cell.look.marks.includes(mark)));
  return marks.length ? `Broken in every run (${marks.join(", ")})` : "Broken in every run";
}

/** Says what the verdict rests on. A pick such as 2.3 is spelled out as the releases that were run. */
function groundsOf(picks, some) {
  if (!some.length) {
    const unheardOf = picks.filter((pick) => !pick.fits.size);
    return unheardOf.length ? `No cell has ${spellPicks(unheardOf)}.` : `No cell has ${spellPicks(picks)} together.`;
  }
  const versions = picks.map(({ choice, text }) => (text === NONE ? named(choice, NONE) : versionsAmong(some, choice)));
  return `${versions.join(" · ")}. ${plural(some.length, "cell")}: ${countLooks(some)}.`;
}

function drawVerdict(picks, some, partFailed) {
  const element = document.getElementById("verdict");
  let shown = { tone: "unasked", headline: "Pick what you have", grounds: "Any of them, in any order." };
  if (picks.length) {
    const verdict = verdictOf(some, partFailed);
    const headline = `${verdict.symbol} ${headlineOf(verdict, some, partFailed)}`;
    shown = { tone: verdict.tone, headline, grounds: groundsOf(picks, some) };
  }
  element.className = shown.tone;
  const more = make("a", { href: "#answer" }, "Details"); // on a phone they are below the picks
  element.replaceChildren(make("strong", {}, shown.headline), make("span", {}, shown.grounds), " ", more);
}

/** The line to copy, for the best of these cells. The lines are unpacked after the rest is drawn. */
function drawInstall(good, title) {
  const byScenario = groupBy(good, (cell) => cell.scenario);
  const scenarios = [...byScenario.keys()].sort((a, b) => b.size - a.size);
  const chosen = scenarios.find(({ name }) => name === view.get("for")) ?? scenarios[0];
  const [cell] = byScenario.get(chosen);
  const onchange = ({ target }) => {
    setView({ for: scenarios[target.selectedIndex].name, at: null });
    drawSelector();
    document.querySelector("#answer select").focus();
  };
  const options = scenarios.map((scenario) => make("option", { selected: scenario === chosen }, scenario.title));
  const scenario = scenarios.length > 1 ? make("select", { name: "for", onchange }, options) : make("b", {}, chosen.title);
  const context = choices.filter((choice) => choice.kind === "cuda" || choice.name === "python").map((choice) => versionsAmong([cell], choice));
  const place = make("div", { class: "install" });
  fillInstall(place, cell);
  const purpose = overview.scenarios.length > 1 && make("label", { class: "for" }, make("span", {}, "For"), " ", scenario);
  return block(`${title}, on ${context.filter(Boolean).join(" with ")}`, purpose, place);
}

async function fillInstall(place, cell) {
  const { pins, lines } = await (pipLines ??= unpack("pip-lines").then((data) => ({ ...data, lines: new Map(data.lines) })));
  const line = lines.get(cell.key);
  const others = make("span", { class: "others" }, line.others.map((n) => ` ${pins[n]}`).join(""));
  const code = make("code", { tabindex: "0" }, line.command);
  const remark = aside();
  const canPin = Boolean(line.command && line.others.length);
  function draw(isPinned) {
    code.replaceChildren(line.command, isPinned ? others : "");
    const loose = canPin && !isPinned && "pip may give the other packages in versions that were never run. ";
    const caveat = isPinned ? line.caveatIfPinned : line.caveat;
    remark.replaceChildren(loose || "", caveat && `${caveat} `, cellLink(cell, "See that run"), ".");
  }
  const checked = canPin && (pinsAll ?? !line.isOwnSuite);
  const onchange = ({ target }) => draw((pinsAll = target.checked));
  const words = ` Also pin the ${plural(line.others.length, "other package")} of that run${line.platform && ` on ${line.platform}`}`;
  draw(checked);
  if (line.command) place.append(make("div", { class: "command" }, code, make("button", { type: "button", class: "copy" }, "Copy")));
  if (canPin) place.append(make("label", {}, make("input", { type: "checkbox", name: "pin", checked, onchange }), words));
  place.append(remark);
}

function drawNearest(picks) {
  const ways = nearestThatWork(picks, 3);
  const button = (changes) => {
    const words = changes.map(([choice, value]) => (value === null ? `without ${choice.label}` : named(choice, value)));
    const onclick = () => {
      pick(changes.map(([choice, value]) => [choice, value && exactly(choice, value)]));
      document.getElementById("verdict").focus({ preventScroll: true });
    };
    return make("button", { type: "button", class: "plain", onclick }, words.join(", "));
  };
  return ways.length > 0 && block("The nearest that passed", make("div", { class: "chips nearest" }, ways.map(button)));
}

function drawProblem(some, picks) {
  const [first] = some;
  const { title, anchor, workaround, about } = first.problem;
  const marks = first.look.marks.filter((mark) => some.every((cell) => cell.look.marks.includes(mark)));
  const tone = marks.length ? `${first.look.state} weak` : first.look.state;
  const isPicked = (choice) => picks.some((one) => one.choice === choice);
  const isTelling = (choice) => about.includes(choice.n) || (!isPicked(choice) && some.every((cell) => cell.asked.includes(choice)));
  const versions = choices.filter(isTelling).map((choice) => versionsAmong(some, choice)).filter(Boolean);
  const heading = title ? make("a", { href: `#${anchor}` }, title) : first.count?.[1]; // a suite's count of failed tests
  const lacked = picks.filter((one) => one.text !== NONE && some.every((cell) => lacks(cell, one)));
  const scenarios = [...groupBy(some, (cell) => cell.scenario)].map(([scenario, [cell]], n) => [n > 0 && ", ", cellLink(cell, scenario.title)]);
  return make(
    "li",
    {},
    make("p", {}, badge({ ...first.look, tone }, [title ? "" : first.look.state, ...marks].join(" ").trim()), " ", heading),
    make("code", {}, first.error),
    aside(
      versions.length > 0 && `With ${versions.join(" · ")}. `,
      `${plural(some.length, "cell")} of `,
      ...scenarios,
      lacked.length > 0 && `, without ${listed(lacked.map(({ choice }) => choice.label))}`,
      ".",
    ),
    workaround && make("p", { class: "workaround" }, workaround),
  );
}

/** The cells that failed among these, or on the versions of a pass among these, by problem. Each is listed once: `seen` has those that were. */
function problemsAmong(some, seen) {
  const failed = new Set(some.flatMap((cell) => (cell.problem ? [cell] : cell.beside)));
  const byProblem = groupBy([...failed].filter((cell) => !seen.has(cell.problem)), (cell) => cell.problem);
  for (const problem of byProblem.keys()) seen.add(problem);
  return [...byProblem.values()].sort((a, b) => b.length - a.length);
}

function drawProblems(problems, picks, shown) {
  const list = (part) => make("ul", { class: "problems" }, part.map((some) => drawProblem(some, picks)));
  const rest = problems.slice(shown);
  const summary = make("summary", {}, plural(rest.length, shown ? "more problem" : "problem"));
  return [list(problems.slice(0, shown)), rest.length > 0 && make("details", {}, summary, list(rest))];
}

/** A line for each scenario, so that the pass of one never stands for another. */
function drawScenarios(picks, some) {
  const byScenario = groupBy(some, (cell) => cell.scenario);
  const line = ([scenario, own]) => {
    const verdict = verdictOf(own);
    const remark = own.some((cell) => cell.isPartly) ? "; something else failed on the versions of a pass" : "";
    const link = make("a", { href: `#${scenario.anchor}` }, scenario.title);
    return make("li", {}, badge(verdict), make("span", {}, link, " ", make("span", { class: "aside" }, countLooks(own) + remark)));
  };
  const [tried, unproven] = [[], []];
  for (const pair of [...byScenario].sort(([a], [b]) => b.size - a.size)) {
    (verdictOf(pair[1]) === VERDICTS.untried ? unproven : tried).push(pair);
  }
  // A scenario that never has the picked packages is about something else.
  const packages = packagesAmong(picks);
  const concerned = new Set(ranked.filter((cell) => packages.every((one) => !lacks(cell, one))).map((cell) => cell.scenario));
  const never = overview.scenarios.filter((scenario) => concerned.has(scenario) && !byScenario.has(scenario));
  const marks = new Set(some.flatMap((cell) => cell.look.marks));
  return [
    tried.length > 0 && block("What was run", make("ul", { class: "outcomes" }, tried.map(line))),
    some.length > 0 && unproven.length + never.length > 0 && block(
      "Never tried with this choice",
      make("ul", { class: "outcomes" }, unproven.map(line)),
      never.length > 0 && aside(`No cell of: ${never.map(({ title }) => title).join("; ")}.`),
    ),
    ...[...marks].map((mark) => aside("For a cell that is marked ", make("b", {}, mark), `, ${overview.marks[mark]}.`)),
  ].filter(Boolean);
}

/** For a choice that was never tried: how other patches of its versions fared, or else what broke the versions next to them. */
function drawNeighbours(picks, seen) {
  const wider = picks.map(({ choice, text }) => makePick(choice, minorOf(text)));
  const some = matching(wider);
  if (verdictOf(some) !== VERDICTS.untried) {
    const problems = drawProblems(problemsAmong([...some, ...failuresWithin(wider)], seen), wider, PROBLEMS_SHOWN);
    return block("Other releases of the same minor versions", aside(groundsOf(wider, some)), problems);
  }
  const problems = problemsAmong([...nextDoor(wider), ...failuresWithin(wider)], seen);
  const remark = aside("These cells had another version of something that you picked.");
  return problems.length > 0 && block("Broken nearby", remark, drawProblems(problems, [], PROBLEMS_SHOWN));
}

function drawAnswer(picks) {
  const some = matching(picks);
  const good = some.filter((cell) => cell.isGood);
  const within = failuresWithin(picks);
  drawVerdict(picks, some, within.length > 0);
  const parts = [good.length > 0 && drawInstall(good, picks.length ? "The newest that passed with it" : "The newest that passed")];
  if (picks.length) {
    const isUntried = verdictOf(some) === VERDICTS.untried;
    const seen = new Set();
    const problems = problemsAmong([...some, ...within], seen);
    const neighbours = isUntried && drawNeighbours(picks, seen);
    const elsewhere = problemsAmong(partlyMatching(picks).filter((cell) => cell.problem), seen);
    parts.push(
      !good.length && drawNearest(picks),
      problems.length > 0 && block("What is broken", drawProblems(problems, picks, PROBLEMS_SHOWN)),
      neighbours,
      ...drawScenarios(picks, some),
      elsewhere.length > 0 && block("Broken with other packages", aside("These cells had only a part of this choice."), drawProblems(elsewhere, picks, 0)),
    );
  } else if (!good.length) {
    parts.push(block("No set of versions was shown to work", aside("A set counts only if it passed a real run, and failed none.")));
  }
  document.getElementById("answer").replaceChildren(...parts.filter(Boolean));
}
