// Draws the page of `hotfeed annotate --html`. The profiled program's text only ever becomes text nodes.
// The address bar says what is shown, so that Back works: #FUNCTION, #FUNCTION/ADDRESS or #FUNCTION/sLINE_NUMBER.
"use strict";

const LANES = 8, LANE_WIDTH = 6, TARGETS_SHOWN = 2;
const byId = id => document.getElementById(id);

// Control characters are spelled out: they would be invisible, or would reorder the text around them.
function visible(text) {
  return text.replace(/[\0-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, character => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? "\\u" + code : "\\x" + code.padStart(2, "0");
  });
}

const data = JSON.parse(byId("data").textContent, (_, value) => typeof value === "string" ? visible(value) : value);
const view = {shown: null, rows: new Map(), arrows: [], query: "", matches: [], match: -1};

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat())
    made.append(child);
  return made;
}
const cell = (className, ...children) => element("td", {className}, ...children);
const link = (href, text) => element("a", {href}, text);
const count = number => number.toLocaleString("en-US");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const baseName = path => path.slice(path.lastIndexOf("/") + 1);
const joined = (items, separator) => items.flatMap((item, i) => i ? [separator, item].flat() : item);
const largest = (items, measure) => items.reduce((most, item) => Math.max(most, measure(item)), 0);

function percent(part, whole, digits) {
  const text = (100 * part / (whole || 1)).toFixed(digits);
  return part && !Number(text) ? `<${(10 ** -digits).toFixed(digits)}%` : text + "%";
}

// ---- What is measured: one for each event, then executions. The first ranks things.

const measures = data.columns.map((column, i) => ({
  label: column.event,
  help: `Share of all ${plural(column.samples, column.noun)}` + (column.precise ? "" : "; addresses may have skidded"),
  total: column.weight,
  of: item => item.amounts?.[i]?.weight ?? 0,
  text: weight => percent(weight, column.weight, 2),
  title: item => plural(item.amounts?.[i]?.samples ?? 0, column.noun),
}));
if (data.executions || !measures.length) {
  measures.push({
    label: "executions",
    help: "How often it ran in the recorded branch stacks",
    total: data.executions,
    className: "runs",
    of: item => item.executions ?? 0,
    text: count,
    title: item => percent(item.executions ?? 0, data.executions, 2) + " of all executions",
  });
}

function heat(tag, measure, item, most, text = measure.text) {
  const value = measure.of(item);
  const made = element(tag, {className: "heat " + (measure.className ?? "")});
  if (value) {
    made.append(text(value));
    made.title = measure.title(item);
    made.style.setProperty("--heat", (0.75 * Math.sqrt(value / most)).toFixed(3));
  }
  return made;
}

// Returns what makes the cells of one of `items`, coloured against the hottest of them.
function heatCells(items) {
  const most = measures.map(measure => largest(items, measure.of));
  return item => measures.map((measure, i) => heat("td", measure, item, most[i]));
}

// ---- Indexes

function framesOf(instruction) {
  const frames = [];
  for (let number = instruction.place; number; number = frames.at(-1).caller)
    frames.push(data.places[number - 1]);
  return frames;
}

const lineKey = place => `${place.line}:${place.file}`;

// A line has the time of all that was inlined at it, and as many executions as its most frequent instruction.
function addToLine(line, instruction) {
  line.instructions.push(instruction);
  line.executions = Math.max(line.executions, instruction.executions ?? 0);
  instruction.amounts?.forEach((amount, i) => {
    line.amounts[i] ??= {samples: 0, weight: 0};
    line.amounts[i].samples += amount.samples;
    line.amounts[i].weight += amount.weight;
  });
}

function indexLines(owner) {
  const files = new Map();
  owner.lineAt = new Map();
  for (const instruction of owner.instructions) {
    for (const place of framesOf(instruction).reverse().filter(frame => frame.file && frame.line)) {
      if (!files.has(place.file))
        files.set(place.file, files.size);
      if (!owner.lineAt.has(lineKey(place)))
        owner.lineAt.set(lineKey(place), {...place, instructions: [], amounts: [], executions: 0});
      const line = owner.lineAt.get(lineKey(place));
      if (line.instructions.at(-1) !== instruction)
        addToLine(line, instruction);
    }
  }
  owner.lines = [...owner.lineAt.values()].sort((a, b) => files.get(a.file) - files.get(b.file) || a.line - b.line);
  owner.lines.forEach((line, i) => line.href = `${owner.href}/s${i}`);
}

const instructionAt = new Map();
const findInstruction = (owner, address) => instructionAt.get(`${address}:${owner.binary}`);
data.functions.forEach((owner, number) => {
  owner.href = "#" + number;
  let stretch = null;
  for (const instruction of owner.instructions) {
    instruction.href = `${owner.href}/${instruction.address}`;
    instructionAt.set(`${instruction.address}:${owner.binary}`, instruction);
    stretch = instruction.folded ? stretch ?? {instructions: [], isOpen: false} : null;
    stretch?.instructions.push(instruction);
    instruction.stretch = stretch;
  }
  indexLines(owner);
});

const linesOf = instruction => framesOf(instruction).map(at => view.shown.lineAt.get(lineKey(at))).filter(Boolean);

function hottest(items) {
  const isHotter = (a, b) => measures.map(measure => measure.of(a) - measure.of(b)).find(Boolean) > 0;
  return items.reduce((best, item) => isHotter(item, best) ? item : best, items[0]);
}

// ---- Instructions

function addressLink(address, text) {
  const target = findInstruction(view.shown, address);
  return target ? link(target.href, text) : text;
}

function partsText(parts) {
  const total = parts.reduce((sum, part) => sum + part.count, 0);
  return parts.map(part => [addressLink(part.address, part.name ?? part.address ?? "?"),
                            " " + percent(part.count, total, 0)]);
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
  if (data.predictions && mispredicted)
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
  const line = view.shown.lineAt.get(lineKey(place));
  return line ? link(line.href, `${baseName(place.file)}:${place.line}`) : "no line";
}

const wideRow = (className, ...children) => element("tr", {className},
  element("td", {colSpan: measures.length + 1}), element("td", {colSpan: 2}, ...children));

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
  const stretches = view.shown.instructions.map(instruction => instruction.stretch).filter(Boolean);
  const areOpen = stretches.every(stretch => stretch.isOpen);
  return element("button", {id: "fold-all", hidden: !stretches.length, onclick: () => setOpen(stretches, !areOpen)},
                 areOpen ? "fold cold code" : "open cold code");
}

function drawCode() {
  const rows = [], cells = heatCells(view.shown.instructions);
  let place;
  for (const instruction of view.shown.instructions) {
    const stretch = instruction.stretch;
    if (stretch?.instructions[0] === instruction)
      rows.push(foldRow(stretch));
    if (stretch && !stretch.isOpen) {
      view.rows.set(instruction, rows.at(-1));
      place = undefined;
      continue;
    }
    if (instruction.place !== place)
      rows.push(placeRow(instruction));
    place = instruction.place;
    rows.push(instructionRow(instruction, cells));
    view.rows.set(instruction, rows.at(-1));
  }
  const headings = [element("th", {id: "gutter"}), element("th", {className: "number"}, "address"),
                    element("th", {}, "instruction   ", foldAllButton())];
  byId("code").replaceChildren(table(rows, ...headings));
  drawArrows();
}

// ---- Jump arrows

// Short jumps take the inner lanes. Those that find no lane share the outermost, and show only when pointed at.
function layArrows() {
  const arrows = [], lanes = Array.from({length: LANES}, () => []);
  const middle = row => row.offsetTop + 9.5;
  for (const instruction of view.shown.instructions) {
    const from = view.rows.get(instruction), to = view.rows.get(view.shown.instructions[instruction.jumpsTo]);
    const taken = instruction.conditional ? instruction.taken : instruction.executions;
    if (to && from.classList.contains("instruction"))
      arrows.push({from, to, start: middle(from), end: middle(to), taken});
  }
  const length = arrow => Math.abs(arrow.end - arrow.start);
  for (const arrow of arrows.sort((a, b) => !a.taken - !b.taken || length(a) - length(b))) {
    arrow.top = Math.min(arrow.start, arrow.end);
    arrow.bottom = Math.max(arrow.start, arrow.end);
    const fits = other => other.to === arrow.to || other.bottom < arrow.top || other.top > arrow.bottom;
    arrow.lane = lanes.findIndex(lane => lane.every(fits));
    lanes[arrow.lane]?.push(arrow);
  }
  return arrows;
}

function drawArrows() {
  const shape = tag => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const gutter = byId("gutter"), picture = shape("svg"), width = (LANES + 2) * LANE_WIDTH;
  gutter.style.minWidth = width + "px";
  view.arrows = layArrows();
  for (const arrow of view.arrows) {
    const x = -6.5 - LANE_WIDTH * (arrow.lane < 0 ? LANES : arrow.lane);
    arrow.path = shape("path");
    arrow.path.setAttribute("d", `M0 ${arrow.start}H${x}V${arrow.end}H0m-4 -3l4 3l-4 3`);
    arrow.path.classList.toggle("taken", Boolean(arrow.taken));
    picture.append(arrow.path);
  }
  picture.setAttribute("width", 1);
  picture.setAttribute("height", 1);
  picture.style.left = gutter.offsetLeft + gutter.offsetWidth + "px";
  byId("code").querySelector("svg")?.remove();
  byId("code").append(picture);
  lightArrows(null);
}

function lightArrows(row) {
  for (const arrow of view.arrows) {
    const isLit = arrow.from === row || arrow.to === row;
    arrow.path.classList.toggle("lit", isLit);
    arrow.path.style.display = isLit || arrow.lane >= 0 ? "" : "none";
  }
}

// ---- Source

function sourceCell(line) {
  if (line.text === null)
    return cell("faint", `in ${line.function ?? "?"}`);
  const start = line.text.search(/\S|$/);
  return cell("text", element("span", {className: "indent"}, line.text.slice(0, start)), line.text.slice(start));
}

function drawSource() {
  const rows = [], lines = view.shown.lines, cells = heatCells(lines);
  lines.forEach((line, i) => {
    const previous = lines[i - 1];
    if (line.file !== previous?.file) {
      const heading = element("th", {colSpan: measures.length + 2, title: line.file}, baseName(line.file));
      rows.push(element("tr", {className: "file"}, heading));
    }
    const followsGap = line.file === previous?.file && line.line > previous.line + 1;
    rows.push(element("tr", {className: followsGap ? "line gap" : "line"}, cells(line),
                      cell("number", link(line.href, String(line.line))), sourceCell(line)));
    view.rows.set(line, rows.at(-1));
  });
  const headings = [element("th", {className: "number"}, "line"), element("th", {}, "source")];
  byId("source").replaceChildren(table(rows, ...headings));
  document.body.classList.toggle("sourceless", !lines.length);
}

// ---- The function list, and search

const has = text => Boolean(view.query && text?.toLowerCase().includes(view.query));
const isMatch = item => has(item.text) || has(item.address);
const isNamed = owner => has(owner.name) || has(owner.symbol);

function drawFunctions() {
  const measure = measures[0], most = largest(data.functions, measure.of);
  const entries = data.functions.filter(owner => !view.query || owner.matches.length).map(owner => {
    const entry = element("a", {href: owner.href, title: `${owner.name}\n${owner.binary}`},
                          heat("span", measure, owner, most, value => percent(value, measure.total, 1)),
                          element("span", {className: "name"}, owner.name),
                          element("span", {className: "faint"}, view.query ? count(owner.matches.length) : ""));
    if (owner === view.shown)
      entry.setAttribute("aria-current", "true");
    return entry;
  });
  const rest = data.leftOut ? [element("p", {}, plural(data.leftOut, "colder function") + " left out")] : [];
  byId("functions").replaceChildren(element("div", {}, entries, rest));
}

function search() {
  view.query = byId("search").value.trim().toLowerCase();
  for (const owner of data.functions)
    owner.matches = [owner].filter(isNamed).concat(owner.instructions.filter(isMatch), owner.lines.filter(isMatch));
  view.matches = data.functions.flatMap(owner => owner.matches);
  // The instruction at an address comes before the jumps that name it.
  const isAtQuery = item => item.address === view.query || item.address === `0x${view.query}`;
  view.matches.sort((a, b) => isAtQuery(b) - isAtQuery(a));
  view.match = -1;
  const found = view.matches.length;
  byId("found").textContent = !view.query ? "" : found ? `${count(found)} found; Enter steps through` : "Nothing found";
  drawFunctions();
  markRows();
}

function stepThroughMatches(step) {
  const found = view.matches.length;
  if (!found)
    return;
  view.match = (Math.max(view.match, step < 0 ? 0 : -1) + step + found) % found;
  byId("found").textContent = `${count(view.match + 1)} of ${count(found)}`;
  go(view.matches[view.match].href);
}

// ---- Navigation

function markRows() {
  for (const row of view.rows.values())
    row.classList.remove("chosen", "match");
  for (const [item, row] of view.rows) {
    if (view.chosen.has(item))
      row.classList.add("chosen");
    if (isMatch(item))
      row.classList.add("match");
  }
}

function scrollToItem(pane, item) {
  const row = view.rows.get(item);
  if (row && (row.offsetTop < pane.scrollTop + 24 || row.offsetTop > pane.scrollTop + pane.clientHeight - 36))
    pane.scrollTop = row.offsetTop - pane.clientHeight / 2;
}

function showFunction(owner) {
  view.shown = owner;
  view.rows.clear();
  document.title = owner.name + " - hotfeed annotate";
  byId("name").textContent = owner.name;
  const shares = measures.map(measure => `${percent(measure.of(owner), measure.total, 2)} of ${measure.label}`);
  const calls = owner.calls ? [plural(owner.calls, "recorded call")] : [];
  byId("summary").textContent = [...shares, ...calls, owner.binary].join(" · ");
  drawFunctions();
  drawSource();
  drawCode();
}

function followAddressBar() {
  const [number, spot = ""] = location.hash.slice(1).split("/");
  const owner = data.functions[Number(number)] ?? data.functions[0];
  if (owner !== view.shown)
    showFunction(owner);
  const line = spot.startsWith("s") ? owner.lines[Number(spot.slice(1))] : undefined;
  const chosen = line?.instructions ?? owner.instructions.filter(instruction => instruction.address === spot);
  const focus = hottest(chosen.length ? chosen : owner.instructions);
  const lines = line ? [line] : focus ? linesOf(focus) : [];
  view.chosen = new Set(chosen.length ? [...chosen, ...lines] : []);
  if (chosen.length && focus.stretch && !focus.stretch.isOpen)
    setOpen([focus.stretch], true);
  markRows();
  lightArrows(chosen.length ? view.rows.get(focus) : null);
  scrollToItem(byId("code"), focus);
  scrollToItem(byId("source"), lines[0]);
}

// Follows at once, and also when the address stays the same, for which the browser sends no event.
function go(href) {
  location.hash = href;
  followAddressBar();
}

function start() {
  byId("notes").append(...data.notes.map(note => element("li", {}, note.text)));
  if (!data.functions.length) {
    byId("name").textContent = "No function has samples";
    return;
  }
  addEventListener("hashchange", followAddressBar);
  addEventListener("resize", drawArrows);
  addEventListener("click", event => {
    const href = event.target.closest("a")?.getAttribute("href");
    if (href && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
      event.preventDefault();
      go(href);
    }
  });
  addEventListener("keydown", event => {
    if (event.target === byId("search")) {
      if (event.key === "Enter")
        stepThroughMatches(event.shiftKey ? -1 : 1);
    } else if (event.key === "/") {
      event.preventDefault();
      byId("search").select();
    }
  });
  byId("search").addEventListener("input", search);
  followAddressBar();
}

start();
