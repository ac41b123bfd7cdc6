// The listings: what they measure, their source lines, and how they relate to the selection and to functions.

/**
 * page_listings.c has the other fields.
 * @typedef {{samples: number, weight: number}} Amount
 * @typedef {{address: string, text: string, place?: number, amounts?: Amount[], executions?: number}} Instruction
 * @typedef {{name: string, symbol: string, binary: string, build: ?string, instructions: Instruction[]}} Listing
 */

const CODE_ADDRESS = "#view=code&code=";
const listings = data.listings;

// ---- What is measured: one for each event, then executions. The first ranks things.

const measures = listings.columns.map((column, i) => ({
                                        label: column.event,
                                        help: `Share of all ${plural(column.samples, column.noun)}` +
                                                  (column.precise ? "" : "; addresses may have skidded"),
                                        total: column.weight,
                                        of: item => item.amounts?.[i]?.weight ?? 0,
                                        text: weight => percent(weight, measures[i].total, 2),
                                        title: item => plural(item.amounts?.[i]?.samples ?? 0, column.noun),
                                      }));
if (listings.executions || !measures.length) {
  measures.push({
    label: "executions",
    help: "How often it ran in the recorded branch stacks",
    total: listings.executions,
    className: "runs",
    of: item => item.executions ?? 0,
    text: count,
    title: item => percent(item.executions ?? 0, listings.executions, 2) + " of all executions",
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
    frames.push(listings.places[number - 1]);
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

const allInstructions = listings.functions.flatMap(owner => owner.instructions);
for (const instruction of allInstructions)
  instruction.whole = (instruction.amounts ??= [])[0] ??= {samples: 0, weight: 0};

const instructionAt = new Map();
const findInstruction = (owner, address) => instructionAt.get(`${address}:${owner.binary}:${owner.build}`);
listings.functions.forEach((owner, number) => {
  owner.href = CODE_ADDRESS + number;
  let stretch = null;
  for (const instruction of owner.instructions) {
    instruction.href = `${owner.href}/${instruction.address}`;
    instructionAt.set(`${instruction.address}:${owner.binary}:${owner.build}`, instruction);
    stretch = instruction.folded ? stretch ?? {instructions: [], isOpen: false} : null;
    stretch?.instructions.push(instruction);
    instruction.stretch = stretch;
  }
  indexLines(owner);
});

const linesOf = instruction => framesOf(instruction).map(at => listing.shown.lineAt.get(lineKey(at))).filter(Boolean);

function hottest(items) {
  const isHotter = (a, b) => measures.map(measure => measure.of(a) - measure.of(b)).find(Boolean) > 0;
  return items.reduce((best, item) => isHotter(item, best) ? item : best, items[0]);
}

// ---- The selection

/**
 * Whether the samples are other than those that the listings were made of.
 * @param {Shown} shown
 */
function isNarrowed({now}) {
  return now.from > span.from || now.to < span.to || state.rows.length > 0 || state.time !== data.time;
}

/**
 * Gives the first column the selection's samples, or again those of the whole.
 * @param {Selection} now
 */
function weighListings(now, isNarrow) {
  const column = listings.columns[0];
  if (!column)
    return;
  const weights = new Float64Array(allInstructions.length + 1), counts = weights.slice();
  const countBySite = now.countBySite();
  data.sites.instruction.forEach((instruction, site) => {
    weights[instruction] += now.bySite[site];
    counts[instruction] += countBySite[site];
  });
  allInstructions.forEach((instruction, i) => {
    instruction.amounts[0] = isNarrow ? {samples: counts[i + 1], weight: weights[i + 1]} : instruction.whole;
  });
  const sum = items => items.reduce(
      (total, {amounts: [amount]}) => ({samples: total.samples + amount.samples, weight: total.weight + amount.weight}),
      {samples: 0, weight: 0});
  for (const item of listings.functions.flatMap(owner => [owner, ...owner.lines]))
    (item.amounts ??= [])[0] = sum(item.instructions);
  measures[0].total = isNarrow ? now.weight : column.weight;
  measures[0].label = state.time === data.time ? column.event : state.time;
}

// ---- Functions

/**
 * @param {Listing} owner
 * @param {Func} func
 */
const isListingOf = (owner, func) => owner.symbol === (func.symbol ?? func.name) || owner.name === func.name;

/**
 * @param {Listing} owner
 * @param {Func} func
 * @returns {Instruction[]}
 */
const inlinedCode = (owner, func) =>
    owner.instructions.filter(each => framesOf(each).some(place => place.function === func.name));

/**
 * Its own listing, of the hottest build; or else the one in which it is hottest inlined.
 * @param {Func} func
 */
function listingOf(func) {
  const named = listings.functions.filter(owner => isListingOf(owner, func));
  const exact = named.filter(owner => owner.symbol === (func.symbol ?? func.name) &&
                                      baseName(owner.binary) === baseName(func.binary));
  if (named.length)
    return hottest(exact.length ? exact : named);
  const hosts =
      listings.functions.map(owner => ({owner, code: inlinedCode(owner, func)})).filter(host => host.code.length);
  const heatOf = host => host.code.reduce((total, instruction) => total + measures[0].of(instruction), 0);
  return hosts.sort((a, b) => heatOf(b) - heatOf(a))[0]?.owner;
}

/**
 * Whether a place in the listings shows that function.
 * @param {string} code
 * @param {number} number
 */
function listingFits(code, number) {
  const owner = listings.functions[parseInt(code)], func = data.functions[number];
  return Boolean(owner && func) && (isListingOf(owner, func) || inlinedCode(owner, func).length > 0);
}
