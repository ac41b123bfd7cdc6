// The code view: one function's instructions and source, with their time, executions and branches.

const TARGETS_SHOWN = 2;

/** `rows` takes instructions and lines to their elements. */
const listing = {
  shown: null,
  weights: null,
  rows: new Map(),
  chosen: new Set(),
  arrows: [],
  query: "",
  matches: [],
  match: -1
};

// ---- Instructions

function addressLink(address, text) {
  const target = findInstruction(listing.shown, address);
  return target ? link(target.href, text) : text;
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
    details.push([(cycles / timed).toFixed(1) + " cycles"]);
  if (loads)
    details.push([`latency ${(latency / loads).toFixed(1)} cycles`]);
  if (instruction.levels)
    details.push(joined(partsText(instruction.levels), ", "));
  if (instruction.targets)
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

function drawFunctions() {
  const measure = measures[0], most = largest(listings.functions, measure.of);
  const entries = listings.functions.filter(owner => !listing.query || owner.matches.length)
                      .sort((a, b) => measure.of(b) - measure.of(a))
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
  const rest = listings.leftOut ? [element("p", {}, plural(listings.leftOut, "colder function") + " left out")] : [];
  byId("functions").replaceChildren(element("div", {}, entries, rest));
}

/** @param {string} query */
function search(query) {
  listing.query = query.trim().toLowerCase();
  for (const owner of listings.functions)
    owner.matches = [owner].filter(isNamed).concat(owner.instructions.filter(isMatch), owner.lines.filter(isMatch));
  listing.matches = listings.functions.flatMap(owner => owner.matches);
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
 * @param {Listing} owner
 * @param {Shown} shown
 */
function showFunction(owner, shown) {
  listing.shown = owner;
  listing.rows.clear();
  byId("name").textContent = owner.name;
  const shares = measures.map(measure => `${percent(measure.of(owner), measure.total, 2)} of ${measure.label}`);
  const calls = owner.calls ? [plural(owner.calls, "recorded call")] : [];
  const scope = isNarrowed(shown) && measures.length > 1 ? [`only ${measures[0].label} follows the selection`] : [];
  const build = isStore && owner.build ? [`build ${owner.build.slice(0, 8)}`] : [];
  byId("summary").textContent = [...shares, ...calls, ...scope, ...build, owner.binary].join(" · ");
  // The notes say why there is no source, but in a narrow window they would crowd out the code.
  byId("about").open = innerWidth > 700 && !owner.lines.some(line => line.text !== null);
  drawFunctions();
  drawSource();
  drawCode();
}

/** @param {Func|undefined} func */
function showNoCode(func) {
  listing.shown = null;
  listing.rows.clear();
  byId("name").textContent = func?.name ?? "No function has samples";
  byId("summary").textContent = !func ? ""
                                      : "The page has no code of this function. It holds that of the hottest, by " +
                                            "their own samples, whose binaries could be read; --top holds more.";
  byId("about").open ||= !listings.functions.length;
  byId("code").replaceChildren();
  byId("source").replaceChildren();
  drawFunctions();
}

const weighOnce = remembered(weighListings);
const searchOnce = remembered(search);

/**
 * Shows `state.code`, which is LISTING, LISTING/ADDRESS or LISTING/sLINE_NUMBER, or else the chosen function.
 * @param {Shown} shown
 */
function drawListing(shown) {
  const isReweighed = listing.weights !== shown.now, [number, spot = ""] = state.code.split("/");
  weighOnce(listing.weights = shown.now, isNarrowed(shown));
  const func = data.functions[chosenFunction()];
  const owner = listings.functions[parseInt(number)] ?? (func ? listingOf(func) : hottest(listings.functions));
  searchOnce(state.search);
  showMatchCount();
  if (!owner)
    return showNoCode(func);
  document.title = owner.name + " - hotfeed";
  if (owner !== listing.shown || isReweighed)
    showFunction(owner, shown);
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

/** @param {string} code As in the state. */
function goToCode(code) {
  const owner = listings.functions[parseInt(code)],
        isOther = !listingFits(code, chosenFunction()) || !code.includes("/");
  update({code, ...isOther ? {func: data.functions.find(func => isListingOf(owner, func))?.key ?? ""} : {}});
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

function startListing() {
  byId("notes").append(...listings.notes.map(note => element("li", {}, note.text)));
  byId("about").hidden = !listings.notes.length;
  byId("about").firstChild.textContent = plural(listings.notes.length, "note");
  byId("code").onkeydown = moveInCode;
}
