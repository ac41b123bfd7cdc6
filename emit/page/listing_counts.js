// Gives the listings the figures of a selection. views/page/page_tracks.h describes the tracks that they come from.

/** As in counts/slices.h and page_tracks.h. */
const [RANGE, BRANCH, MISPREDICTED, CYCLES, SAMPLES, PERIODS, UNTRACED, LOADS, LATENCY, TIMED_LOADS, ALL_SAMPLES,
       ALL_PERIODS, CALLS, EXECUTIONS, TRACE_PERIODS] = Array(15).keys();
const GRAINS = 4096; // as in annotation.h

/**
 * @typedef {{figures: {kind: number, instruction: number, detail: number}[], numbers: Float64Array, start: number,
 *            whole: Float64Array}} Track
 * @typedef {{weights: Weights, isNarrow: boolean, isPart: boolean, shares: ?Float64Array, stacks: number,
 *            grain: number, gains: Map<string, number>}} Scope
 *   `shares` says how much of each group is selected, and is null where the figures are those of the whole.
 */

/** @param {{at: number, size: number}} part */
function numbersOf(part) {
  const bytes = bytesOf(part), numbers = new Float64Array(bytes.reduce((sum, byte) => sum + (byte < 128), 0));
  readNumbers(bytes, 0, numbers);
  return numbers;
}

/**
 * @param {Track} track
 * @param {?Float64Array} shares By group; null takes all.
 * @returns {Float64Array} By figure.
 */
function sumTrack({figures, numbers, start}, shares) {
  const sums = new Float64Array(figures.length);
  for (let at = start, group = 0; at < numbers.length;) {
    group += numbers[at];
    const end = at + 2 + 2 * numbers[at + 1], share = shares ? shares[group] : 1;
    for (let i = at + 2, figure = 0; share && i < end; i += 2)
      sums[figure += numbers[i]] += share * numbers[i + 1];
    at = end;
  }
  return sums;
}

/** @returns {Track} Of a listing, or of a side's totals. */
function trackOf(owner) {
  if (!owner.track.numbers) {
    const numbers = numbersOf(owner.track);
    const figure = (_, i) => ({kind: numbers[3 * i + 1], instruction: numbers[3 * i + 2], detail: numbers[3 * i + 3]});
    Object.assign(owner.track, {numbers, figures: Array.from({length: numbers[0]}, figure), start: 1 + 3 * numbers[0]});
    owner.track.whole = sumTrack(owner.track, null);
  }
  return owner.track;
}

/**
 * @param {Track} track
 * @param {Float64Array} sums
 */
const sumOfKind = ({figures}, sums, kind, detail) => figures.reduce(
    (sum, figure, i) => figure.kind === kind && (detail ?? figure.detail) === figure.detail ? sum + sums[i] : sum, 0);

/** A group that the range cuts counts in part. */
function sharesOfGroups(side, from, to, rows) {
  const groups = side.groups.numbers ??= numbersOf(side.groups), shares = new Float64Array(groups.length / 4);
  const lanes = data.lanes.map(lane => isInRows(lane, rows));
  for (let i = 0, start = 0; i < groups.length; i += 4) {
    start += groups[i] * side.step;
    const first = start + groups[i + 1], end = start + groups[i + 2] + 1;
    if (lanes[groups[i + 3]])
      shares[i / 4] = Math.max(0, Math.min(end, to) - Math.max(first, from)) / (end - first);
  }
  return shares;
}

/** By site: the number of the listing that it lies in, or -1. */
const listingsOfSites = remembered(() => {
  const owners = new Int32Array(allListings.reduce((sum, owner) => sum + owner.length, 1)).fill(-1);
  for (const owner of allListings)
    owners.fill(owner.number, owner.first, owner.first + owner.length);
  return data.sites.instruction.map(instruction => owners[instruction]);
});

/**
 * Software stacks are weighed so that the class with the shortest mean period counts once. A selection may lack that
 * of the whole, and has mean periods of its own.
 * @param {Track} track
 * @param {Float64Array} sums
 */
function finestGrain({figures, whole}, sums) {
  const grains = figures.flatMap(({kind, instruction, detail}, periods) => {
    if (kind !== TRACE_PERIODS || !sums[periods])
      return [];
    const stacks = figures.findIndex(
        each => each.kind === ALL_SAMPLES && each.instruction === instruction && each.detail === detail);
    return stacks < 0 ? [] : detail * (sums[periods] / sums[stacks]) / (whole[periods] / whole[stacks]);
  });
  return grains.length ? Math.min(...grains) / GRAINS : 1;
}

const scaled = (amount, part, whole) => whole ? Math.round(amount * (part / whole)) : 0;

/**
 * Sets the measures' totals, and the first column of each listing as a whole.
 * @param {Weights} weights
 * @param {boolean} isBase
 * @returns {Scope}
 */
function scopeOf(weights, isBase) {
  const [from, to, rows] = isBase ? [state.baseFrom, state.baseTo, state.baseRows] : [state.from, state.to, state.rows];
  const isPart = Boolean(from || to || rows.length), isNarrow = isPart || state.time !== data.time;
  const shares =
      isPart && listings.step ? sharesOfGroups(listings, parseTick(from, 0), parseTick(to, Infinity), rows) : null;
  const track = shares && trackOf(listings), sums = shares && sumTrack(track, shares);
  const grain = shares ? finestGrain(track, sums) : 1;
  measures.forEach((measure, i) => {
    const [kind, detail] = i < listings.columns.length ? [ALL_PERIODS, i] : [EXECUTIONS, 0];
    const part = all => sumOfKind(track, all, kind, detail);
    measure.total = shares ? scaled(measure.whole / (kind === EXECUTIONS ? grain : 1), part(sums), part(track.whole))
                           : measure.whole;
  });
  if (listings.columns.length) {
    measures[0].total = isNarrow ? weights.weight : measures[0].whole;
    measures[0].label = state.time === data.time ? listings.columns[0].event : state.time;
    const byListing = new Float64Array(allListings.length + 1), owners = listingsOfSites();
    for (let site = 0; isNarrow && site < owners.length; site++)
      byListing[owners[site] + 1] += weights.bySite[site];
    for (const owner of listings.functions)
      owner.amounts = isNarrow ? [{weight: byListing[owner.number + 1]}] : owner.whole.amounts;
  }
  return {
    weights,
    isNarrow,
    isPart,
    shares,
    grain,
    gains: new Map(),
    stacks: shares ? Math.round(sumOfKind(track, sums, ALL_SAMPLES)) : 0
  };
}

/**
 * What the recorded ranges say, before any correction.
 * @param {Listing} owner
 * @param {Float64Array} sums
 */
function countRanges(owner, sums) {
  const ran = new Float64Array(owner.length + 1), left = ran.slice(), track = trackOf(owner);
  track.figures.forEach(({kind, instruction, detail}, i) => {
    if (kind !== RANGE)
      return;
    ran[instruction] += sums[i];
    ran[detail + 1] -= sums[i];
    left[detail] += sums[i];
  });
  for (let i = 1; i < ran.length; i++)
    ran[i] += ran[i - 1];
  return {ran, left, traced: sumOfKind(track, sums, RANGE), untraced: sumOfKind(track, sums, UNTRACED)};
}

/**
 * Ticks without a trace raise a binary's traced functions alike, and a selection may have more or fewer of them.
 * @param {Listing} owner Any in that binary.
 * @param {Scope} scope
 * @returns {number} The selection's raise over that of the whole.
 */
function sharedGain(owner, {shares, gains}) {
  const key = JSON.stringify([owner.binary, owner.build]);
  if (!gains.has(key)) {
    const lossesOf = (track, sums) => [RANGE, UNTRACED].map(kind => sumOfKind(track, sums, kind));
    const traced = listingsBeside(owner).map(trackOf).filter(track => {
      const [ranges, lost] = lossesOf(track, track.whole);
      return lost <= ranges;
    });
    const raise = sumsOf => {
      const losses = traced.map(track => lossesOf(track, sumsOf(track)));
      const [ranges, lost] = [0, 1].map(i => losses.reduce((sum, each) => sum + each[i], 0));
      return ranges ? 1 + lost / ranges : 1;
    };
    const whole = raise(track => track.whole);
    gains.set(key, whole > 1 ? raise(track => sumTrack(track, shares)) / whole : 1);
  }
  return gains.get(key);
}

/**
 * Each count of the whole is cut by the share of its recorded ranges that is selected. That is exact for hardware
 * stacks, and carries over the correction of software ones. What was only estimated goes by the share of its function.
 * @param {Listing} owner
 * @param {Float64Array} sums
 * @param {Scope} scope
 */
function selectExecutions(owner, sums, scope) {
  const part = countRanges(owner, sums), all = owner.ranges ??= countRanges(owner, trackOf(owner).whole);
  const shareOfAll = (part.traced + part.untraced) / (all.traced + all.untraced || 1);
  // Where most time gave no trace, the ticks tell better how much the function ran.
  const gain = all.untraced > all.traced && part.traced ? shareOfAll * all.traced / part.traced
                                                        : sharedGain(owner, scope);
  const isTraced = part.traced > 0 || all.untraced <= all.traced;
  const cut = (amount = 0, some, whole) =>
      Math.round(amount / scope.grain * (whole && isTraced ? gain * some / whole : shareOfAll));
  owner.instructions.forEach((instruction, i) => {
    const {executions, taken, notTaken} = instruction.whole;
    instruction.executions = cut(executions, part.ran[i], all.ran[i]);
    if (!instruction.conditional)
      return;
    instruction.taken = cut(taken, part.left[i], all.left[i]);
    instruction.notTaken = cut(notTaken, part.ran[i] - part.left[i], all.ran[i] - all.left[i]);
    instruction.executions = instruction.taken + instruction.notTaken;
  });
  owner.calls =
      cut(owner.whole.calls, sumOfKind(owner.track, sums, CALLS), sumOfKind(owner.track, owner.track.whole, CALLS));
}

/**
 * The other columns, targets, and what only hardware tells.
 * @param {Listing} owner
 * @param {Float64Array} sums
 */
function selectDetails(owner, sums) {
  const {figures, whole} = trackOf(owner), uncounted = parts => parts?.map(part => ({...part, count: 0}));
  for (const each of owner.instructions) {
    Object.assign(each, {recorded: 0, mispredicted: 0, cycles: 0, timed: 0, latency: 0, loads: 0, amounts: []});
    Object.assign(each, {targets: uncounted(each.whole.targets), levels: uncounted(each.whole.levels)});
  }
  const plain = {[MISPREDICTED]: "mispredicted", [CYCLES]: "cycles", [LATENCY]: "latency", [TIMED_LOADS]: "loads"};
  const branches = new Map();
  figures.forEach(({kind, instruction, detail}, i) => {
    const each = owner.instructions[instruction], sum = Math.round(sums[i]);
    if (plain[kind])
      each[plain[kind]] += sum;
    if (kind === SAMPLES || kind === PERIODS)
      (each.amounts[detail] ??= {samples: 0, weight: 0})[kind === SAMPLES ? "samples" : "weight"] = sum;
    if (kind === LOADS && each.levels?.[detail])
      each.levels[detail].count = sum;
    if (kind === BRANCH && each.targets?.[detail])
      each.targets[detail].count = scaled(each.whole.targets[detail].count, sums[i], whole[i]);
    if (kind === BRANCH) {
      each.recorded += sum;
      branches.set(`${instruction} ${detail}`, sum);
    }
    if (kind === CYCLES && sum)
      each.timed += branches.get(`${instruction} ${detail}`) ?? 0;
  });
  for (const each of owner.instructions)
    for (const key of ["targets", "levels"])
      each[key] &&= each[key].filter(part => part.count).sort((a, b) => b.count - a.count);
}

/**
 * @param {Listing} owner
 * @param {Weights} weights
 */
function selectFirstColumn(owner, weights) {
  for (const each of owner.instructions)
    each.amounts = [{samples: 0, weight: 0}, ...each.amounts?.slice(1) ?? []];
  const countBySite = weights.countBySite();
  listingsOfSites().forEach((number, site) => {
    if (number !== owner.number)
      return;
    const [amount] = owner.instructions[data.sites.instruction[site] - owner.first].amounts;
    amount.samples += countBySite[site];
    amount.weight += weights.bySite[site];
  });
}

/** @param {Instruction[]} instructions */
const sumAmounts = instructions =>
    listings.columns.map((_, i) => ({
                           samples: instructions.reduce((sum, each) => sum + (each.amounts?.[i]?.samples ?? 0), 0),
                           weight: instructions.reduce((sum, each) => sum + (each.amounts?.[i]?.weight ?? 0), 0)
                         }));

/**
 * A line has the time of all that was inlined at it, and as many executions as its most frequent instruction.
 * @param {Listing} owner
 * @param {Scope} scope
 */
function weighListing(owner, scope) {
  if (opened(owner).scope === scope)
    return;
  Object.assign(owner, {scope, calls: owner.whole.calls});
  for (const instruction of owner.instructions)
    Object.assign(instruction, instruction.whole);
  if (scope.shares) {
    const sums = sumTrack(trackOf(owner), scope.shares);
    selectExecutions(owner, sums, scope);
    selectDetails(owner, sums);
  }
  if (scope.isNarrow && listings.columns.length)
    selectFirstColumn(owner, scope.weights);
  for (const line of owner.lines) {
    line.amounts = sumAmounts(line.instructions);
    line.executions = largest(line.instructions, each => each.executions ?? 0);
  }
  owner.amounts = sumAmounts(owner.instructions);
  owner.executions = owner.instructions.reduce((sum, each) => sum + (each.executions ?? 0), 0);
}
