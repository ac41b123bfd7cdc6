// What the timeline shows: its rows, their weights by column, the counters and the releases.

/**
 * @typedef {{name: string, key: string, side: number, lanes: number[], running: number, waiting: number,
 *            isInner: boolean, height: number}} Row A row without a key is all of its side.
 * @typedef {{running: Float64Array, waiting: Float64Array, marked: Float64Array}} Columns
 */

const MOST_ROWS = 100, MOST_PHASE_ROWS = 8;

/** By lane, the weight on the CPU and off it, and the first tick. */
const laneFacts = data.lanes.map(() => ({running: 0, waiting: 0, waits: 0, first: -1}));
(function sumLanes({site, lane, weight, tick}, {isOffCpu}) {
  for (let i = 0; i < site.length; i++) {
    const facts = laneFacts[lane[i]];
    if (isOffCpu[site[i]]) {
      facts.waiting += weight[i];
      facts.waits++;
    } else {
      facts.running += weight[i];
    }
    if (facts.first < 0)
      facts.first = tick[i];
  }
})(data.samples, data.sites);
/** The part of the samples that are not waits. */
const runningShare = 1 - laneFacts.reduce((waits, facts) => waits + facts.waits, 0) / (data.sampleCount || 1);

const buildName = lane => `${lane.program || "unknown"} ${lane.build.slice(0, 8)}`.trim();
const idText = id => id >= 0 ? ` ${id}` : "";

/**
 * @param {string} key
 * @param {Lane} lane
 */
function rowName(key, lane) {
  const kind = key.slice(0, key.indexOf(":"));
  if (isStore)
    return kind === "build" ? buildName(lane) : key.slice(kind.length + 1) || `no ${kind}`;
  return kind === "tid" ? (lane.thread || "thread") + idText(lane.tid)
                        : (lane.process || "process") + (kind === "pid" ? idText(lane.pid) : "");
}

/**
 * @param {number[]} lanes
 * @returns {Row}
 */
function makeRow(name, key, side, lanes) {
  const sum = kind => lanes.reduce((total, lane) => total + laneFacts[lane][kind], 0);
  return {
    name,
    key,
    side,
    lanes,
    running: sum("running"),
    waiting: sum("waiting"),
    isInner: false,
    height: isStore ? 30 : 22
  };
}

/**
 * Busiest first. A task that was renamed goes by its busiest name.
 * @param {number[]} lanes
 * @returns {Row[]}
 */
function groupLanes(lanes, kind) {
  const groups = new Map();
  for (const lane of lanes.toSorted((a, b) => laneFacts[b].running - laneFacts[a].running)) {
    const key = laneKeys(data.lanes[lane]).find(each => each.startsWith(kind + ":"));
    (groups.get(key) ?? groups.set(key, []).get(key)).push(lane);
  }
  groups.delete(undefined);
  return [...groups]
      .map(([key, own]) => makeRow(rowName(key, data.lanes[own[0]]), key, data.lanes[own[0]].side, own))
      .sort((a, b) => b.running - a.running || b.waiting - a.waiting);
}

/**
 * @param {string} by
 * @returns {Row[]}
 */
const timelineRows = remembered(by => data.sides.flatMap((_, side) => {
  const lanes = [...data.lanes.keys()].filter(lane => data.lanes[lane].side === side && laneFacts[lane].first >= 0);
  const rows = groupLanes(lanes, by === "thread" ? "pid" : by).flatMap(row => {
    const threads = by === "thread" ? groupLanes(row.lanes, "tid") : [];
    return threads.length > 1 ? [row, ...threads.map(thread => ({...thread, isInner: true}))] : [row];
  });
  const all = {...makeRow(side ? "Baseline" : "All", "", side, lanes), height: 40};
  all.name += rows.length > MOST_ROWS ? ` (${MOST_ROWS} of ${count(rows.length)} rows below)` : "";
  return [all, ...rows.slice(0, MOST_ROWS)];
}));

/**
 * @param {Row[]} rows
 * @param {number} from
 * @param {number} to
 * @param {number} width In columns.
 * @param {?Uint8Array} marked Functions whose time is to stand out.
 * @returns {Columns[]} One for each row.
 */
const timelineColumns = remembered((rows, from, to, width, marked) => {
  // Lanes that are in the same rows are summed together.
  const rowsOf = data.lanes.map(() => []), sets = new Map();
  rows.forEach((row, number) => row.lanes.forEach(lane => rowsOf[lane].push(number)));
  const setOf = Int32Array.from(rowsOf, own => {
    if (!sets.has(own.join()))
      sets.set(own.join(), {own, at: sets.size * width});
    return sets.get(own.join()).at;
  });
  const make = length =>
      ({running: new Float64Array(length), waiting: new Float64Array(length), marked: new Float64Array(length)});
  const sums = make(sets.size * width), below = marked && nodesBelow(data.nodes, marked), scale = width / (to - from);
  const {tick, site, lane, weight} = data.samples, {node, isOffCpu} = data.sites;
  for (let i = sampleAt(from), end = hasOffCpu ? tick.length : sampleAt(to); i < end; i++) {
    const at = setOf[lane[i]], x = (tick[i] - from) * scale;
    if (isOffCpu[site[i]] && !isStore) {
      // A wait is noted when it ends.
      const start = x - weight[i] / data.tickNs * scale;
      for (let column = Math.max(0, Math.floor(start)); column < Math.min(x, width); column++)
        sums.waiting[at + column] += (Math.min(x, column + 1) - Math.max(start, column)) / scale * data.tickNs;
    } else if (tick[i] < to) {
      const column = at + Math.floor(x + 1e-6);
      (isOffCpu[site[i]] ? sums.waiting : sums.running)[column] += weight[i];
      if (below && below[node[site[i]]] && !isOffCpu[site[i]])
        sums.marked[column] += weight[i];
    }
  }
  const columns = rows.map(() => make(width));
  for (const {own, at} of sets.values())
    for (const row of own)
      for (const kind in sums)
        sums[kind].subarray(at, at + width).forEach((value, column) => columns[row][kind][column] += value);
  return columns;
});

/**
 * Several recordings lie over each other, each from its own first sample, so their counters are summed by the second.
 * @type {{start: number, end: number}[]}
 */
const counters = (() => {
  const series = data.recordings.map(recording => recording.counters).filter(each => each.length);
  if (series.length < 2)
    return series[0] ?? [];
  const last = largest(series, each => each.at(-1).end), step = Math.max(1, Math.ceil(last / 20000)), sums = [];
  for (const {start, end, ...values} of series.flat()) {
    for (let i = Math.max(0, Math.floor(start / step)); i * step < end; i++) {
      const sum = sums[i] ??= {start: i * step, end: Math.min((i + 1) * step, last)};
      const overlap = Math.min(end, sum.end) - Math.max(start, sum.start);
      // The resident size is a level, and the others are amounts.
      for (const key in values)
        sum[key] = (sum[key] ?? 0) +
                   values[key] * overlap / (key === "resident_bytes" ? sum.end - sum.start : end - start);
    }
  }
  return sums.filter(Boolean);
})();

/** @type {{name: string, phases: object[]}[]} */
const phaseRows =
    data.recordings
        .map(({phases}, i, all) => ({name: all.length > 1 ? `Phases of recording ${i + 1}` : "Phases", phases}))
        .filter(row => row.phases.length > 1)
        .slice(0, MOST_PHASE_ROWS);

/** @type {{name: string, of: (interval: object) => number, text: (value: number) => string}[]} */
const counterRows = (() => {
  const rate = key => interval => interval[key] / (interval.end - interval.start),
        perSecond = value => count(value) + "/s";
  return [
    {
      name: "CPU time",
      of: interval => rate("cpu_nanoseconds")(interval) / 1e9,
      text: value => value.toFixed(2) + " cores"
    },
    {name: "Resident", of: interval => interval.resident_bytes, text: value => threeDigits(value / 1e6) + " MB"},
    {name: "Switches", of: rate("context_switches"), text: perSecond},
    {name: "Page faults", of: rate("page_faults"), text: perSecond},
    {
      name: "Instructions",
      of: interval => interval.instructions / interval.cycles,
      text: value => value.toFixed(2) + "/cycle"
    },
    {name: "Cache misses", of: rate("cache_misses"), text: perSecond},
  ].filter(counter => counters.some(interval => counter.of(interval) > 0));
})();

/**
 * Each build of a store that followed another of its program.
 * @type {{row: Row, before: Row, tick: number}[]}
 */
const releases = (() => {
  const lanes = [...data.lanes.keys()].filter(lane => data.lanes[lane].build && !data.lanes[lane].side &&
                                                      laneFacts[lane].first >= 0);
  const builds = groupLanes(lanes, "build")
                     .map(row => ({
                            row,
                            lane: data.lanes[row.lanes[0]],
                            tick: row.lanes.reduce((first, lane) => Math.min(first, laneFacts[lane].first), span.to),
                          }))
                     .sort((a, b) => a.tick - b.tick || a.lane.debut - b.lane.debut);
  const earlier = (build, i) => builds.slice(0, i).findLast(other => other.lane.program === build.lane.program);
  return builds.map((build, i) => ({...build, before: earlier(build, i)?.row})).filter(build => build.before);
})();
