// Puts the parts together: actions, keys, and drawing the page from the state.

const darkScheme = matchMedia("(prefers-color-scheme: dark)");

function isDark() {
  return state.theme ? state.theme === "dark" : darkScheme.matches;
}

function drawPage() {
  document.documentElement.classList.toggle("dark", isDark());
  document.title = data.sides[0].title + " - hotfeed";
  const shown = currentWeights();
  drawBars(shown);
  drawTimeline(shown);
  ({flame: drawFlame, tree: drawTree, functions: drawFunctionTable, code: drawListing})[state.view](shown);
  if (isPaneOpen())
    drawListing(shown);
  drawFooter(shown);
}

/**
 * @param {string} view
 * @param {object} changes
 */
function openView(view, changes = {}) {
  byId("tip").hidden = true;
  const keepsPlace = view !== "code" || !state.func || listingFits(state.code, chosenFunction());
  update({view, ...keepsPlace ? {} : {code: ""}, ...changes});
  if (view === "functions")
    showChosenRow();
  else if (view === "tree")
    revealInTree();
  else
    byId(view === "code" ? "code" : "flame-view").focus({preventScroll: true});
}

/** @param {string} action The ID or the `data-action` of its button. */
function act(action) {
  const func = data.functions[subjectFunction()]?.key;
  const onFunction = {
    code: () => openView("code", {func, code: ""}),
    callers: () => openView("functions", {func, search: ""}),
    focus: () => update({focus: func, frame: []}),
    hide: () => update({hide: [...new Set([...state.hide, func])], func: "", frame: []}),
    drop: () => update({drop: [...new Set([...state.drop, func])], func: ""}),
  }[action];
  if (onFunction)
    return func === undefined || onFunction();
  ({
    up: () => update({up: state.up ? "" : "1", frame: []}),
    zoom: () => update({zoomFrom: state.from, zoomTo: state.to}),
    "set-base": () => update({base: "part", baseFrom: state.from, baseTo: state.to, baseRows: state.rows}),
    "fold-timeline": () => update({folded: state.folded ? "" : "1"}, "replace"),
    theme: () => update({theme: isDark() ? "light" : "dark"}, "replace"),
    "help-button": () => byId("help").showModal(),
    search: () => byId("search").select(),
    undo: () => update(state.search ? {search: ""} : filtersInForce(currentWeights()).at(-1)?.undo ?? {func: "", pane: ""}),
  })[action]();
}

const KEYS = {
  Enter: "code",
  c: "callers",
  f: "focus",
  h: "hide",
  d: "drop",
  i: "up",
  z: "zoom",
  b: "set-base",
  t: "fold-timeline",
  "?": "help-button",
  "/": "search",
  Escape: "undo",
};

/** @param {KeyboardEvent} event */
function followKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("help").open)
    return;
  if (event.target === byId("search") && event.key === "Enter")
    return state.view === "code" ? stepThroughMatches(event.shiftKey ? -1 : 1) : openView(state.view);
  if (event.target.matches("input:not([type=checkbox]), select") ||
      event.key === "Enter" && event.target.matches("a, button, summary"))
    return;
  const tab = byId("tabs").children[event.key - 1];
  if (!tab && !KEYS[event.key])
    return;
  event.preventDefault();
  if (tab)
    openView(tab.dataset.view);
  else
    act(KEYS[event.key]);
}

/** Follows at once, and also when the address stays the same, for which the browser sends no event. */
function followLink(event) {
  const href = event.target.closest("a")?.getAttribute("href");
  if (!href || event.ctrlKey || event.metaKey || event.shiftKey)
    return;
  event.preventDefault();
  const wanted = new URLSearchParams(href.slice(1));
  if (event.target.closest("#code-view"))
    goToCode(wanted.get("code"));
  else
    event.target.closest("tr").click();
}

function followAddress() {
  readAddress();
  drawPage();
}

startBars();
startTimeline();
startFlame();
startTree();
startFunctionTable();
startListing();
addEventListener("keydown", followKey);
addEventListener("click", followLink);
addEventListener("popstate", followAddress);
addEventListener("resize", drawPage);
darkScheme.addEventListener("change", drawPage);
followAddress();
document.querySelector(".view:not([hidden])[tabindex], .view:not([hidden]) :is(#table, #code)")
    .focus({preventScroll: true, focusVisible: false});
document.body.classList.add("ready");
