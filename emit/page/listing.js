// The code view: one function's instructions and source, with their time, executions and branches.

const TARGETS_SHOWN = 2, FUNCTIONS_SHOWN = 200, FEW_STACKS = 100, MOST_ROWS_IN_DRAG = 60, REST_MS = 200;

/** `rows` takes instructions and lines to their elements. */
const listing = {
  shown: null,
  scope: null,
  isBase: false,
  view: "",
  opening: 0,
  redrawing: 0,
  rows: new Map(),
  chosen: new Set(),
  arrows: [],
  query: "",
  matches: [],
  match: -1
};

// ---- Instructions

function addressLink(address, text) {
  const href = hrefOfAddress(listing.shown, address);
  return href ? link(href, text) : text;
}

function partsText(parts) {
  const total = parts.reduce((sum, part) => sum + part.count, 0);
  return parts.map(
      part => [addressLink(part.address, part.name ?? part.address ?? "?"), " " + percent(part.count, total, 0)]);
}

function targetsText(targets) {
  const parts = partsText(targets), rest = parts.slice(TARGETS_SHOWN);
  const text = ["→ ", ...joined(parts.slice(0, TARGETS_SHOWN), ", ")];
  if (!rest.length)
    return text;
  const more = element("details", {}, element("summary", {}, `${rest.length} more`), joined(rest, "\n"));
  more.addEventListener("toggle", drawArrows);
  return [...text, " ", more];
}

function detailsOf(instruction) {
  const {taken = 0, notTaken = 0, recorded = 0, mispredicted = 0, cycles = 0, timed, latency = 0, loads} = instruction;
  const details = [];
  if (instruction.conditional && taken + notTaken)
    details.push(["taken " + percent(taken, taken + notTaken, 1)]);
  if (listings.predictions && mispredicted)
    details.push(["mispredicted " + percent(mispredicted, recorded, 1)]);
  if (timed)
    details.push([fixed(cycles / timed, 1) + " cycles"]);
  if (loads)
    details.push([`latency ${fixed(latency / loads, 1)} cycles`]);
  if (instruction.levels?.length)
    details.push(joined(partsText(instruction.levels), ", "));
  if (instruction.targets?.length)
    details.push(targetsText(instruction.targets));
  return joined(details, " · ");
}

function instructionRow(instruction, cells) {
  const text = element("span", {className: "text"}, addressLink(instruction.target, instruction.text));
  const details = element("span", {className: "details"}, detailsOf(instruction));
  const row = element("tr", {className: "instruction" + (instruction.landing ? " landing" : "")}, cells(instruction),
                      cell("gutter"), cell("address number", link(instruction.href, instruction.address.slice(2))),
                      cell("", text, "  ", details));
  row.addEventListener("mouseenter", () => lightArrows(row));
  return row;
}

function placeLink(place) {
  const line = listing.shown.lineAt.get(lineKey(place));
  return line ? link(line.href, `${baseName(place.file)}:${place.line}`) : "no line";
}

const wideRow = (className, ...children) =>
    element("tr", {className}, element("td", {colSpan: measures.length + 1}), element("td", {colSpan: 2}, ...children));

function placeRow(instruction) {
  const [place, ...callers] = framesOf(instruction);
  if (!place)
    return wideRow("place", "no line");
  const inlined = callers.flatMap(caller => [` in ${caller.function ?? "?"} at `, placeLink(caller)]);
  return wideRow("place", placeLink(place), " ", element("span", {className: "text"}, place.text?.trim() ?? ""),
                 callers.length ? [`  ${place.function ?? "?"}, inlined`, ...inlined] : []);
}

function setOpen(stretches, isOpen) {
  for (const stretch of stretches)
    stretch.isOpen = isOpen;
  drawCode();
  markRows();
}

function foldRow(stretch) {
  const label = `${stretch.isOpen ? "▾" : "▸"} ${plural(stretch.instructions.length, "cold instruction")}`;
  const onclick = () => {
    setOpen([stretch], !stretch.isOpen);
    stretch.button.focus({preventScroll: true});
  };
  stretch.button = element("button", {onclick, ariaExpanded: String(stretch.isOpen)}, label);
  return wideRow("fold", stretch.button);
}

function table(rows, ...headings) {
  const measured = measures.map(measure => element("th", {className: "number", title: measure.help}, measure.label));
  return element("table", {}, element("thead", {}, element("tr", {}, measured, headings)), element("tbody", {}, rows));
}

function foldAllButton() {
  const stretches = listing.shown.instructions.map(instruction => instruction.stretch).filter(Boolean);
  const areOpen = stretches.every(stretch => stretch.isOpen);
  return element("button", {id: "fold-all", hidden: !stretches.length, onclick: () => setOpen(stretches, !areOpen)},
                 areOpen ? "fold cold code" : "open cold code");
}

function drawCode() {
  const rows = [], cells = heatCells(listing.shown.instructions);
  let place;
  for (const instruction of listing.shown.instructions) {
    const stretch = instruction.stretch;
    if (stretch?.instructions[0] === instruction)
      rows.push(foldRow(stretch));
    if (stretch && !stretch.isOpen) {
      listing.rows.set(instruction, rows.at(-1));
      place = undefined;
      continue;
    }
    if (instruction.place !== place)
      rows.push(placeRow(instruction));
    place = instruction.place;
    rows.push(instructionRow(instruction, cells));
    listing.rows.set(instruction, rows.at(-1));
  }
  const headings = [
    element("th", {id: "gutter"}), element("th", {className: "number"}, "address"),
    element("th", {}, "instruction   ", foldAllButton())
  ];
  byId("code").replaceChildren(table(rows, ...headings));
  drawArrows();
}

// ---- Source

function sourceCell(line) {
  if (line.text === null)
    return cell("faint", `in ${line.function ?? "?"}`);
  const start = line.text.search(/\S|$/);
  return cell("text", element("span", {className: "indent"}, line.text.slice(0, start)), line.text.slice(start));
}

function drawSource() {
  const rows = [], lines = listing.shown.lines, cells = heatCells(lines);
  lines.forEach((line, i) => {
    const previous = lines[i - 1];
    if (line.file !== previous?.file) {
      const heading = element("th", {colSpan: measures.length + 2, title: line.file}, baseName(line.file));
      rows.push(element("tr", {className: "file"}, heading));
    }
    const followsGap = line.file === previous?.file && line.line > previous.line + 1;
    rows.push(element("tr", {className: followsGap ? "line gap" : "line"}, cells(line),
                      cell("number", link(line.href, String(line.line))), sourceCell(line)));
    listing.rows.set(line, rows.at(-1));
  });
  const headings = [element("th", {className: "number"}, "line"), element("th", {}, "source")];
  byId("source").replaceChildren(table(rows, ...headings));
  byId("code-view").classList.toggle("sourceless", !lines.length);
}

// ---- The function list, and search

const has = text => Boolean(listing.query && text?.toLowerCase().includes(listing.query));
const isMatch = item => has(item.text) || has(item.address);
const isNamed = owner => has(owner.name) || has(owner.symbol);

const howToListAll = () => `--top ${listings.functions.length + listings.leftOut} holds all`;

function drawFunctions() {
  if (state.view !== "code")
    return;
  const measure = measures[0], most = largest(listings.functions, measure.of);
  const found = listings.functions.filter(owner => !listing.query || owner.matches.length);
  const entries = found.sort((a, b) => measure.of(b) - measure.of(a))
                      .filter((owner, rank) => rank < FUNCTIONS_SHOWN || owner === listing.shown)
                      .map(owner => {
                        const entry = element(
                            "a", {href: owner.href, title: `${owner.name}\n${owner.binary}\n${owner.build ?? ""}`},
                            heat("span", measure, owner, most, value => percent(value, measure.total, 1)),
                            element("span", {className: "name"}, owner.name),
                            element("span", {className: "faint"}, listing.query ? count(owner.matches.length) : ""));
                        if (owner === listing.shown)
                          entry.setAttribute("aria-current", "true");
                        return entry;
                      });
  const rest = [
    found.length > entries.length && `${count(found.length - entries.length)} more, which a search finds`,
    listings.leftOut && `${plural(listings.leftOut, "colder function")} left out: ${howToListAll()}`
  ].filter(Boolean).map(text => element("p", {}, text));
  byId("functions").replaceChildren(element("div", {}, entries, rest));
}

/**
 * @param {string} query
 * @param {{functions: Listing[]}} side
 */
function search(query, side) {
  listing.query = query.trim().toLowerCase();
  const searched = listing.query ? side.functions.map(opened) : [];
  for (const owner of searched)
    owner.matches = [owner].filter(isNamed).concat(owner.instructions.filter(isMatch), owner.lines.filter(isMatch));
  listing.matches = searched.flatMap(owner => owner.matches);
  // The instruction at an address comes before the jumps that name it.
  const isAtQuery = item => item.address === listing.query || item.address === `0x${listing.query}`;
  listing.matches.sort((a, b) => isAtQuery(b) - isAtQuery(a));
  listing.match = -1;
  drawFunctions();
}

function showMatchCount() {
  const found = listing.matches.length;
  byId("found").textContent = !listing.query      ? ""
                              : !found            ? "Nothing found"
                              : listing.match < 0 ? `${count(found)} found; Enter steps through`
                                                  : `${count(listing.match + 1)} of ${count(found)}`;
}

function stepThroughMatches(step) {
  const found = listing.matches.length;
  if (!found)
    return;
  listing.match = (Math.max(listing.match, step < 0 ? 0 : -1) + step + found) % found;
  goToCode(listing.matches[listing.match].href.slice(CODE_ADDRESS.length));
}

// ---- Navigation

function markRows() {
  for (const row of listing.rows.values())
    row.classList.remove("chosen", "match");
  for (const [item, row] of listing.rows) {
    if (listing.chosen.has(item))
      row.classList.add("chosen");
    if (isMatch(item))
      row.classList.add("match");
  }
}

function scrollToItem(pane, item) {
  const row = listing.rows.get(item);
  if (row && (row.offsetTop < pane.scrollTop + 24 || row.offsetTop > pane.scrollTop + pane.clientHeight - 36))
    pane.scrollTop = row.offsetTop - pane.clientHeight / 2;
}

/**
 * Why the figures may not be those of the selection.
 * @param {Scope} scope
 */
function doubtOf({isPart, shares, stacks}) {
  const name = listing.isBase ? "baseline" : "selection";
  if (!isPart || measures.length < 2)
    return "";
  if (!shares)
    return `Only ${measures[0].label} follows the ${name}: the input is too large, or some of it has no times.`;
  const step = isStore ? plural(listings.step, "hour") : duration(listings.step * data.tickNs);
  return [
    listings.executions && stacks < FEW_STACKS &&
        `Too few branch stacks in the ${name}: executions and branches rest on ${count(stacks)}.`,
    listings.step > 1 && `Figures other than ${measures[0].label} are thinned to steps of ${step}.`
  ].filter(Boolean)
      .join(" ");
}

/** What was cold in the whole may be hot in a selection. */
function openWarmStretches({instructions}) {
  for (const measure of measures) {
    const most = largest(instructions, measure.of);
    for (const each of instructions)
      if (each.stretch && measure.of(each) > 0.1 * most)
        each.stretch.isOpen = true;
  }
}

/**
 * @param {Listing} owner
 * @param {Scope} scope
 */
function showFunction(owner, scope) {
  const isOther = owner !== listing.shown;
  listing.shown = owner;
  listing.rows.clear();
  weighListing(owner, scope);
  if (scope.isNarrow)
    openWarmStretches(owner);
  byId("name").textContent = owner.name;
  const shares = measures.map(measure => `${percent(measure.of(owner), measure.total, 2)} of ${measure.label}`);
  const calls = owner.calls ? [plural(owner.calls, "recorded call")] : [];
  const build = isStore && owner.build ? [`build ${owner.build.slice(0, 8)}`] : [];
  byId("summary").textContent = [...shares, ...calls, ...build, owner.binary].join(" · ");
  byId("doubt").textContent = doubtOf(scope);
  // The notes say why there is no source, but in a narrow window or a pane they would crowd out the code.
  if (isOther)
    byId("about").open = state.view === "code" && innerWidth > 700 && !owner.lines.some(line => line.text !== null);
  drawFunctions();
  drawSource();
  drawCode();
}

/** @param {Func|undefined} func */
function showNoCode(func) {
  listing.shown = null;
  listing.rows.clear();
  byId("name").textContent = func?.name ?? "No function has samples";
  const reason = "it is a JIT's, or its binary could not be read" +
                 (listings.leftOut ? `, or it is among the coldest, which are left out (${howToListAll()})` : "");
  byId("summary").textContent = func ? `The page lacks this function's code: ${reason}.` : "";
  byId("doubt").textContent = "";
  byId("about").open ||= !listings.functions.length;
  byId("code").replaceChildren();
  byId("source").replaceChildren();
  drawFunctions();
}

const showNotes = remembered(({notes}) => {
  byId("notes").replaceChildren(...notes.map(note => element("li", {}, note)));
  byId("about").hidden = !notes.length;
  byId("about").firstChild.textContent = plural(notes.length, "note");
});

/**
 * In a comparison, takes the side that is asked for, unless only the other has the function.
 * @param {Shown} shown
 */
function chooseSide(shown) {
  const figures = shown.base && chosenFunction() >= 0 ? figuresOf(shown, chosenFunction()) : {};
  const only = !figures.total === !figures.baseTotal ? "" : figures.total ? "now" : "base";
  listing.isBase = Boolean(shown.base) && (only || state.codeSide) === "base";
  listings = data.listings.at(listing.isBase && state.base === "input" ? -1 : 0);
  measures = listings.measures;
  byId("code-sides").hidden = !shown.base;
  for (const button of byId("code-sides").children) {
    button.ariaPressed = String(button.value === (listing.isBase ? "base" : "now"));
    button.disabled = Boolean(only) && button.value !== only;
  }
  showNotes(listings);
}

const scopeOnce = remembered(scopeOf);
const searchOnce = remembered(search);

/**
 * Shows `state.code`, which is LISTING, LISTING/ADDRESS or LISTING/sLINE_NUMBER, or else the chosen function.
 * @param {Shown} shown
 */
function fillListing(shown) {
  chooseSide(shown);
  const scope = scopeOnce(listing.isBase ? shown.base : shown.now, listing.isBase);
  const func = data.functions[chosenFunction()];
  const isStale = listing.scope !== scope || listing.view !== state.view;
  Object.assign(listing, {scope, view: state.view});
  const fits =
      allListings[parseInt(state.code)]?.side === listings && (!func || listingFits(state.code, chosenFunction()));
  const [number, spot = ""] = fits ? state.code.split("/") : [];
  const owner = allListings[parseInt(number)] ?? (func ? listingOf(func, scope) : hottest(listings.functions));
  // Beside another view, the search is that view's.
  searchOnce(state.view === "code" ? state.search : "", listings);
  if (state.view === "code")
    showMatchCount();
  if (!owner)
    return showNoCode(func);
  document.title = owner.name + " - hotfeed";
  if (owner !== listing.shown || isStale)
    showFunction(owner, scope);
  else
    drawArrows();
  const line = spot.startsWith("s") ? owner.lines[Number(spot.slice(1))] : undefined;
  const inlined = func && !spot && !isListingOf(owner, func) ? inlinedCode(owner, func) : null;
  const chosen =
      line?.instructions ?? inlined ?? owner.instructions.filter(instruction => instruction.address === spot);
  const focus = hottest(chosen.length ? chosen : owner.instructions);
  const lines = line ? [line] : focus ? linesOf(focus) : [];
  listing.chosen = new Set(chosen.length ? [...chosen, ...lines] : []);
  if (chosen.length && focus.stretch && !focus.stretch.isOpen)
    setOpen([focus.stretch], true);
  markRows();
  lightArrows(chosen.length ? listing.rows.get(focus) : null);
  scrollToItem(byId("code"), focus);
  scrollToItem(byId("source"), lines[0]);
}

/**
 * Laying out a long function would hold up a drag, so it waits until the pointer rests.
 * @param {Shown} shown
 */
function drawListing(shown) {
  const waits = isPassing && listing.rows.size > MOST_ROWS_IN_DRAG;
  clearTimeout(listing.redrawing);
  byId("code-view").ariaBusy = String(waits);
  if (waits)
    listing.redrawing = setTimeout(drawPage, REST_MS);
  else
    fillListing(shown);
}

/** @param {string} code As in the state. */
function goToCode(code) {
  const owner = allListings[parseInt(code)], isOther = !listingFits(code, chosenFunction()) || !code.includes("/");
  update({
    code,
    codeSide: listing.isBase ? "base" : "",
    ...isOther ? {func: data.functions.find(func => isListingOf(owner, func))?.key ?? ""} : {}
  });
}

/**
 * Up and down move through the instructions that are in sight.
 * @param {KeyboardEvent} event
 */
function moveInCode(event) {
  const open = listing.shown?.instructions.filter(each => !each.stretch || each.stretch.isOpen) ?? [];
  if (!rowStep(event) || !open.length)
    return;
  event.preventDefault();
  const at = open.findIndex(each => listing.chosen.has(each));
  const next = at < 0 ? hottest(open) : open[clamp(at + rowStep(event), 0, open.length - 1)];
  update({code: next.href.slice(CODE_ADDRESS.length)}, "replace");
}

// ---- The pane below the other views

const DOUBLE_CLICK_MS = 300;
const isPaneOpen = () => state.view !== "code" && Boolean(state.pane && (state.func || state.code));

/**
 * Follows a click that has chosen a function, and keeps what was clicked in sight.
 * @param {MouseEvent} event
 */
function openPane(event) {
  const path = event.composedPath(),
        view = path.find(each => each.matches?.("#flame-view, #tree-view, #table, #callers, #callees"));
  const isOnFunction = path.some(each => each.matches?.("#flame, tbody tr")) && !event.target.matches("button");
  if (!view || !isOnFunction || !allListings.length || isPaneOpen())
    return;
  const open = () => {
    if (!state.func || isPaneOpen())
      return;
    const depth = event.clientY - view.getBoundingClientRect().top;
    update({pane: "1", code: ""}, "replace");
    if (view.id === "flame-view")
      view.scrollTop += Math.max(0, depth + 2 * ROW_HEIGHT - view.clientHeight);
    else
      openView(state.view);
  };
  // The views must not move between the two clicks that zoom to a frame.
  if (view.id !== "flame-view")
    return open();
  clearTimeout(listing.opening);
  if (event.detail < 2)
    listing.opening = setTimeout(open, DOUBLE_CLICK_MS);
}

function startListing() {
  for (const button of byId("code-sides").children)
    button.onclick = () => update({codeSide: button.value === "base" ? "base" : "", code: ""});
  byId("close-pane").onclick = () => openView(state.view, {pane: ""});
  addEventListener("click", openPane);
  byId("code").onkeydown = moveInCode;
}
