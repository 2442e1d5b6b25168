async function copy(button) {
  const source = button.matches("[data-address]") ? null : button.closest(".command, section").querySelector("code, pre");
  button.dataset.words ??= button.textContent;
  let told = "Copied";
  try {
    await navigator.clipboard.writeText(source ? source.textContent : location.href);
  } catch {
    // A page served without TLS has no clipboard.
    if (source) getSelection().selectAllChildren(source);
    told = source ? "Selected" : "Use the address bar";
  }
  button.textContent = document.getElementById("announcer").textContent = told;
  setTimeout(() => (button.textContent = button.dataset.words), 1500);
}

function goTo(id) {
  const place = document.getElementById(id);
  if (!place) return;
  place.hidden = false;
  if (place.matches("details")) place.open = true;
  overview.scenarios.forEach(drawIfOpen);
  place.tabIndex = -1;
  place.scrollIntoView();
  place.focus({ preventScroll: true, focusVisible: false });
}

/** Keeps the known issues whose text the traceback holds, or which hold the words that were typed. */
function findIssue({ target }) {
  const squeeze = (text) => text.replace(/\s+/g, " ").trim().toLowerCase();
  const text = squeeze(target.value);
  const issues = [...document.querySelectorAll(".issue")];
  const found = issues.filter(
    (issue) => text.includes(squeeze(issue.dataset.sign)) || squeeze(issue.textContent).includes(text),
  );
  for (const issue of issues) issue.hidden = !found.includes(issue);
  const verdict = found.length
    ? `The text matches ${plural(found.length, "known issue")}. Compare the versions too: one message can have several causes.`
    : "The text matches no known issue.";
  document.getElementById("found").textContent = text && verdict;
}

function showView() {
  view = readView();
  drawSelector();
  const keys = [...view.keys()];
  const arranged = overview.scenarios.filter(({ name }) => keys.some((key) => key.startsWith(`${name}:`)));
  for (const { anchor } of arranged) document.getElementById(anchor).open = true;
  overview.scenarios.forEach(drawIfOpen);
  const subject = cells.get(view.get("cell"))?.scenario ?? arranged[0];
  if (view.has("at")) goTo(view.get("at"));
  else if (readPicks().length) scrollTo(0, 0);
  else goTo(subject?.anchor);
  if (view.has("cell")) showCell(view.get("cell"));
  else panel.close();
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("button, a[href^='#']");
  if (!target || event.ctrlKey || event.metaKey) return;
  if (target.members) openSquare(target.members);
  else if (target.matches(".copy")) copy(target);
  else if (target.dataset.cell) openCell(target.dataset.cell);
  else if (target.hash) {
    panel.close();
    setView({ cell: null, at: target.hash.slice(1) }, { push: true });
    goTo(view.get("at"));
  } else return;
  event.preventDefault();
});
document.addEventListener("change", ({ target }) => target.closest(".controls") && setView({ at: null }));
document.getElementById("traceback")?.addEventListener("input", findIssue);
for (const link of document.querySelectorAll("a[data-cell]")) link.hash = new URLSearchParams({ cell: link.dataset.cell });
addEventListener("hashchange", showView);
for (const scenario of overview.scenarios) {
  document.getElementById(scenario.anchor).addEventListener("toggle", () => drawIfOpen(scenario));
}
document.getElementById("table")?.removeAttribute("open"); // the selector says the same
document.documentElement.classList.add("live");
buildSelector();
showView();
