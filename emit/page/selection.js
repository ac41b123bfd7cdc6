// From the state to weights: which samples are selected, which are the baseline, and what the search matches.

/**
 * @typedef {object} Selection
 * @property {number} from
 * @property {number} to In ticks.
 * @property {Float64Array} bySite
 * @property {() => Float64Array} countBySite
 * @property {number} weight
 * @property {number} waited The part of it that is waits of a recording, which are measured and not sampled.
 * @property {number} count Of it all, which shares refer to.
 * @property {string} unit
 * @property {number} length In ticks; of a store, the hours that hold any of it.
 * @typedef {Selection & {byNode: Sums, byFunction: () => Sums}} Weights
 * @typedef {{tree: Tree, now: Weights, base: ?Weights, isAbsolute: boolean}} Shown
 */

/**
 * @param {number} tick
 * @returns {number} The first sample at or after it.
 */
function sampleAt(tick) {
  let low = 0;
  for (let high = data.sampleCount; low < high;) {
    const middle = low + high >> 1;
    if (data.samples.tick[middle] < tick)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/**
 * The names by which rows of the timeline choose a lane.
 * @param {Lane} lane
 * @returns {string[]}
 */
function laneKeys(lane) {
  if (!isStore)
    return [`pid:${lane.pid}`, `tid:${lane.tid}`, `name:${lane.process}`];
  return [`build:${lane.build || lane.program}`, ...data.labels.map((label, i) => `${label}:${lane.values[i] ?? ""}`)];
}

/**
 * A store's lane must fit a row of each label that has any; a thread must fit one row.
 * @param {string[]} rows
 */
function isInRows(lane, rows) {
  const keys = laneKeys(lane), kindOf = key => isStore ? key.slice(0, key.indexOf(":")) : "";
  return rows.every(row => rows.some(other => kindOf(other) === kindOf(row) && keys.includes(other)));
}

/** Samples in a block, about. With more than there are sites, its sums are quicker to add than they are. */
const BLOCK_SAMPLES = Math.max(data.siteCount, 1 << 12);

/** The sums of blocks under one filter, as far as they have been needed. */
const blockSums = remembered(_filter => []);

/** As addEachSample, but a drag walks only the samples at the ends of its range. No tick is in two blocks. */
function addSamples(bySite, amount, first, end, lanes, unwanted) {
  const {tick, weight} = data.samples, blocks = blockSums(`${unwanted} ${lanes}`);
  const startOf = block => sampleAt(tick[block * BLOCK_SAMPLES] ?? Infinity);
  let totals = [0, 0, 0];
  for (let block = Math.floor(first / BLOCK_SAMPLES); startOf(block) < end; block++) {
    const from = Math.max(first, startOf(block)), to = Math.min(end, startOf(block + 1));
    let part;
    if (amount === weight && from < to && from === startOf(block) && to === startOf(block + 1)) {
      const sums = blocks[block] ??= {bySite: new Float64Array(data.siteCount)};
      part = sums.totals ??= addEachSample(sums.bySite, amount, from, to, lanes, unwanted);
      addEach(bySite, sums.bySite);
    } else {
      part = addEachSample(bySite, amount, from, to, lanes, unwanted);
    }
    totals = totals.map((total, i) => total + part[i]);
  }
  return totals;
}

function addEach(sums, more) {
  for (let i = 0; i < sums.length; i++)
    sums[i] += more[i];
}

/**
 * @param {Float64Array} bySite
 * @param {Float64Array} amount By sample.
 * @param {Uint8Array} lanes Those to take.
 * @param {number} unwanted A value of `isOffCpu`, or -1.
 * @returns {number[]} The weight and count of what was taken, and the ticks that hold any.
 */
function addEachSample(bySite, amount, first, end, lanes, unwanted) {
  const {tick, site, lane, weight, count} = data.samples, isOffCpu = data.sites.isOffCpu, totals = new Float64Array(3);
  for (let i = first, last = -1; i < end; i++) {
    if (!lanes[lane[i]] || isOffCpu[site[i]] === unwanted)
      continue;
    bySite[site[i]] += amount[i];
    totals[0] += weight[i];
    totals[1] += count[i];
    totals[2] += Math.min(tick[i] - last, 1);
    last = tick[i];
  }
  return [...totals];
}

/**
 * Adds the part of each wait that lies between two times, in nanoseconds.
 * @param {Float64Array} bySite
 * @param {boolean} sumsCounts
 * @param {Uint8Array} lanes
 * @returns {number[]} The weight and count of what was taken.
 */
function addWaits(bySite, sumsCounts, from, to, lanes) {
  const {site, lane, weight, count} = data.samples, {sample, end} = data.waits, totals = new Float64Array(2);
  for (let wait = 0; wait < sample.length; wait++) {
    if (end[wait] <= from)
      continue;
    const i = sample[wait], start = end[wait] - weight[i];
    if (start >= to || !lanes[lane[i]])
      continue;
    const part = (end[wait] < to ? end[wait] : to) - (start > from ? start : from);
    bySite[site[i]] += sumsCounts ? count[i] : part;
    totals[0] += part;
    totals[1] += count[i];
  }
  return [...totals];
}

/**
 * @param {string} wanted The JSON of side, range, rows and kind of time.
 * @param {"weight"|"count"} summed By site.
 * @returns {Selection}
 */
function selectSamples(wanted, summed = "weight") {
  const [side, fromText, toText, rows, time] = JSON.parse(wanted);
  const from = parseTick(fromText, span.from), to = parseTick(toText, span.to);
  const lanes = Uint8Array.from(data.lanes, lane => lane.side === side && isInRows(lane, rows));
  const takesWaits = time !== "cpu" && !isStore && from < to;
  const unwanted = time === "cpu" || !isStore ? 1 : time === "wall" ? -1 : 0, bySite = new Float64Array(data.siteCount);
  const end = time === "off-cpu" && !isStore ? 0 : sampleAt(to);
  const [points, samples, ticks] = addSamples(bySite, data.samples[summed], sampleAt(from), end, lanes, unwanted);
  // Without a range, what a wait has before the first sample counts too.
  const start = from > 0 || toText ? Math.max(from, 0) * data.tickNs : -Infinity;
  const [waited, waits] = takesWaits ? addWaits(bySite, summed === "count", start, to * data.tickNs, lanes) : [0, 0];
  const weight = points + waited, count = samples + waits;
  const unit = time === "off-cpu" ? "ns" : data.sides[side].unit,
        length = isStore ? ticks : Math.min(to, span.to) - from;
  const countBySite = () => selectSamples(wanted, "count").bySite;
  return {from, to, length, bySite, countBySite, weight, waited, count, unit};
}

/** @returns {(tree: Tree, wanted: string) => Weights} */
function weigher() {
  const select = remembered(selectSamples), byFunction = remembered(sumsByFunction);
  const roomFor = remembered(({size}) => ({self: new Float64Array(size), total: new Float64Array(size)}));
  return remembered((tree, wanted) => {
    const selection = select(wanted), byNode = sumSites(tree, selection.bySite, roomFor(tree));
    return {...selection, byNode, byFunction: () => byFunction(tree, byNode)};
  });
}

const weighNow = weigher(), weighBase = weigher();
const together = remembered((tree, now, base) => ({tree, now, base, isAbsolute: !base || base.unit === now.unit}));

/**
 * The same object for as long as the numbers stay the same.
 * @returns {Shown}
 */
function currentWeights() {
  const tree = shapedTree(JSON.stringify([state.focus, state.hide, state.drop]));
  const baseSide = state.base === "input" ? data.sides.length - 1 : 0;
  const base = state.base ? JSON.stringify([baseSide, state.baseFrom, state.baseTo, state.baseRows, state.time]) : null;
  return together(tree, weighNow(tree, JSON.stringify([0, state.from, state.to, state.rows, state.time])),
                  base && weighBase(tree, base));
}

/**
 * @param {number} weight
 * @param {{unit: string}} of
 */
const amountText = (weight, {unit}) => unit === "ns" ? duration(weight) : count(weight);

const searchPattern = remembered(patternOf);

/** @returns {?Uint8Array} By function. */
const matchingFunctions = remembered(query => {
  const pattern = searchPattern(query);
  return pattern && Uint8Array.from(data.functions, func => pattern.test(func.name));
});

/**
 * Keeps the stacks that hold a match.
 * @param {Shown} shown
 * @param {?Uint8Array} matches
 * @returns {Shown}
 */
const matchingStacks = remembered((shown, matches) => {
  if (!matches)
    return shown;
  const below = nodesBelow(shown.tree, matches);
  const keep = side =>
      side && {...side, byNode: sumsByNode(shown.tree, side.byNode.self.map((self, node) => self * below[node]))};
  return {...shown, now: keep(shown.now), base: keep(shown.base)};
});
