// The listings: what they measure, their source lines, and how they relate to functions. Each is read when
// it is first needed.

/**
 * page_listings.c has the other fields.
 * @typedef {{samples: number, weight: number}} Amount
 * @typedef {{address: string, text: string, place?: number, amounts?: Amount[], executions?: number}} Instruction
 * @typedef {{name: string, symbol: string, binary: string, build: ?string, instructions: Instruction[]}} Listing
 */

const CODE_ADDRESS = "#view=code&code=";
const bytesOf = ({at, size}) => data.code.subarray(at, at + size);

const allListings = data.listings.flatMap(side => side.functions.map(owner => Object.assign(owner, {side})));
allListings.reduce((first, owner, number) => {
  Object.assign(owner,
                {number, first, href: CODE_ADDRESS + number, whole: {amounts: owner.amounts, calls: owner.calls}});
  return first + owner.length;
}, 1);

// ---- What is measured: one for each event, then executions. The first ranks things.

for (const side of data.listings) {
  side.measures = side.columns.map(
      (column, i) => ({
        label: column.event,
        help: `Share of the selection's ${column.noun}s` + (column.precise ? "" : "; addresses may have skidded"),
        whole: column.weight,
        of: item => item.amounts?.[i]?.weight ?? 0,
        text: weight => percent(weight, side.measures[i].total, 2),
        title: item => item.amounts[i].samples ? plural(item.amounts[i].samples, column.noun) : "",
      }));
  if (side.executions || !side.measures.length) {
    side.measures.push({
      label: "executions",
      help: "How often it ran in the selection's branch stacks. Between selections, compare shares and ratios.",
      whole: side.executions,
      className: "runs",
      of: item => item.executions ?? 0,
      text: count,
      title: item => percent(item.executions ?? 0, side.measures.at(-1).total, 2) + " of all executions",
    });
  }
}

/** Those of the input whose code is shown. */
let listings = data.listings[0], measures = listings.measures;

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
  for (let place = instruction.place; place; place = place.caller)
    frames.push(place);
  return frames;
}

const lineKey = place => `${place.line}:${place.file}`;

function indexLines(owner) {
  const files = new Map();
  owner.lineAt = new Map();
  for (const instruction of owner.instructions) {
    for (const place of framesOf(instruction).reverse().filter(frame => frame.file && frame.line)) {
      if (!files.has(place.file))
        files.set(place.file, files.size);
      if (!owner.lineAt.has(lineKey(place)))
        owner.lineAt.set(lineKey(place), {...place, instructions: []});
      const line = owner.lineAt.get(lineKey(place));
      if (line.instructions.at(-1) !== instruction)
        line.instructions.push(instruction);
    }
  }
  owner.lines = [...owner.lineAt.values()].sort((a, b) => files.get(a.file) - files.get(b.file) || a.line - b.line);
  owner.lines.forEach((line, i) => line.href = `${owner.href}/s${i}`);
}

/**
 * Gives a listing its instructions and lines.
 * @param {Listing} owner
 */
function opened(owner) {
  if (owner.instructions)
    return owner;
  const {instructions, places} = JSON.parse(new TextDecoder().decode(bytesOf(owner.code)));
  for (const place of places) {
    place.caller = places[place.caller - 1];
    for (const key of ["function", "file", "text"])
      place[key] &&= visible(place[key]);
  }
  let stretch = null;
  for (const each of instructions) {
    for (const part of each.targets ?? [])
      part.name = visible(part.name);
    const {
      amounts,
      executions,
      taken,
      notTaken,
      recorded,
      mispredicted,
      cycles,
      timed,
      latency,
      loads,
      targets,
      levels
    } = each;
    each.whole =
        {amounts, executions, taken, notTaken, recorded, mispredicted, cycles, timed, latency, loads, targets, levels};
    stretch = each.folded ? stretch ?? {instructions: [], isOpen: false} : null;
    stretch?.instructions.push(each);
    Object.assign(
        each,
        {text: visible(each.text), place: places[each.place - 1], href: `${owner.href}/${each.address}`, stretch});
  }
  Object.assign(owner, {instructions, at: new Map(instructions.map(each => [each.address, each]))});
  indexLines(owner);
  return owner;
}

const isBelow = (a, b) => a.length === b.length ? a < b : a.length < b.length;

/** @returns {Listing[]} All of its binary. */
const listingsBeside = from => from.neighbours ??=
    from.side.functions.filter(each => each.length && each.binary === from.binary && each.build === from.build);

/**
 * @param {Listing} from Any in the same binary.
 * @param {string} address
 * @returns {string|undefined} The link to the instruction there.
 */
function hrefOfAddress(from, address) {
  if (!address || from.at.has(address))
    return from.at.get(address)?.href;
  const around = listingsBeside(from).filter(each => !isBelow(address, each.start) && !isBelow(each.last, address));
  const owner = around.find(each => each.start === address) ?? around.find(each => opened(each).at.has(address));
  return owner && `${owner.href}/${address}`;
}

const linesOf = instruction => framesOf(instruction).map(at => listing.shown.lineAt.get(lineKey(at))).filter(Boolean);

function hottest(items) {
  const isHotter = (a, b) => measures.map(measure => measure.of(a) - measure.of(b)).find(Boolean) > 0;
  return items.reduce((best, item) => isHotter(item, best) ? item : best, items[0]);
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
    opened(owner).instructions.filter(each => framesOf(each).some(place => place.function === func.name));

const MOST_HOSTS_READ = 12;

/**
 * Its own listing, of the hottest build; or else the one in which it is hottest inlined.
 * @param {Func} func
 * @param {Scope} scope
 */
function listingOf(func, scope) {
  const named = listings.functions.filter(owner => isListingOf(owner, func));
  const exact = named.filter(owner => owner.symbol === (func.symbol ?? func.name) &&
                                      baseName(owner.binary) === baseName(func.binary));
  const own = hottest(exact.length ? exact : named), heatOf = measures[0].of;
  if (own && heatOf(own))
    return own;
  const hosts = listings.functions.filter(owner => owner.inlined.includes(func.name))
                    .sort((a, b) => heatOf(b) - heatOf(a))
                    .slice(0, MOST_HOSTS_READ)
                    .map(owner => {
                      weighListing(owner, scope);
                      return {owner, heat: inlinedCode(owner, func).reduce((sum, each) => sum + heatOf(each), 0)};
                    })
                    .sort((a, b) => b.heat - a.heat);
  return hosts[0]?.heat ? hosts[0].owner : own ?? hosts[0]?.owner;
}

/**
 * Whether a place in the listings shows that function.
 * @param {string} code
 * @param {number} number
 */
function listingFits(code, number) {
  const owner = allListings[parseInt(code)], func = data.functions[number];
  return Boolean(owner && func) && (isListingOf(owner, func) || owner.inlined.includes(func.name));
}
