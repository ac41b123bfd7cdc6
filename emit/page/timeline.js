// Draws the timeline, and turns drags, clicks and keys on it into a selection.

const AXIS_HEIGHT = 20, TRACK_HEIGHT = 20, SAMPLES_IN_COLUMN = 5;

/** @type {{from: number, to: number, rows: Row[], columns: Columns[], drag: ?object}} */
const timeline = {
  from: 0,
  to: 1,
  rows: [],
  columns: [],
  drag: null
};

const shareOfWidth = tick => (tick - timeline.from) / (timeline.to - timeline.from);
const tickOfSeconds = seconds => seconds * 1e9 / data.tickNs;
const tracks = [...phaseRows, ...counterRows];

/** @param {PointerEvent} event */
function tickUnder(event) {
  const box = byId("chart").getBoundingClientRect();
  return timeline.from + clamp((event.clientX - box.left) / box.width, 0, 1) * (timeline.to - timeline.from);
}

function paintAxis(width) {
  const pen = freshCanvas(byId("axis"), width, AXIS_HEIGHT), least = (timeline.to - timeline.from) * 90 / width;
  const power = 10 ** Math.max(0, Math.floor(Math.log10(least)));
  const step =
      [...isStore ? [1, 2, 3, 6, 12, 24, 48, 168, 672, 2016] : [], ...[1, 2, 5, 10].map(each => each * power)].find(
          each => each >= least);
  pen.font = "11px system-ui, sans-serif";
  pen.fillStyle = colour("faint");
  for (let tick = Math.ceil(timeline.from / step) * step; tick < timeline.to; tick += step) {
    const x = Math.round(shareOfWidth(tick) * width), text = tickText(tick);
    pen.fillRect(x, 12, 1, 8);
    pen.fillText(isStore ? `${text.slice(5, 10)} ${text.slice(11, 16)}` : text + " s", x + 4, 11);
  }
}

/**
 * Waits hang from the top.
 * @param {Columns} columns
 * @param {number} most The CPU time that fills the row.
 */
function paintRow(pen, columns, most, oneCore, top, height, width) {
  const step = width / columns.running.length, gap = isStore && step > 6 ? 1 : 0;
  const mostWaiting = Math.max(oneCore, largest(columns.waiting, value => value));
  for (const kind of ["waiting", "running", "marked"]) {
    pen.fillStyle = colour(kind);
    columns[kind].forEach((value, column) => {
      const tall = Math.max(1, Math.min(1, value / (kind === "waiting" ? mostWaiting : most)) * (height - 3));
      const left = Math.round(column * step);
      if (value)
        pen.fillRect(left, kind === "waiting" ? top + 2 : top + height - 1 - tall,
                     Math.round((column + 1) * step) - left - gap, tall);
    });
  }
}

function paintPhases(pen, phases, top, width) {
  phases.forEach((phase, i) => {
    const [left, right] = [phase.start, phase.end].map(seconds => shareOfWidth(tickOfSeconds(seconds)) * width);
    pen.fillStyle = colour(phase.kind === "steady" ? "chosen" : "rule");
    pen.fillRect(left + 1, top + 2, right - left - 2, TRACK_HEIGHT - 5);
    pen.fillStyle = colour("ink");
    if (right - Math.max(left, 0) > 60)
      pen.fillText(phase.kind === "phase" ? `phase ${i + 1}` : phase.kind, Math.max(left, 0) + 6,
                   top + TRACK_HEIGHT / 2);
  });
}

const highestOf = counter => largest(counters, interval => counter.of(interval) || 0);

function paintCounter(pen, counter, top, width) {
  const most = highestOf(counter);
  for (const interval of counters) {
    const [left, right] =
        [interval.start, interval.end].map(seconds => Math.round(shareOfWidth(tickOfSeconds(seconds)) * width));
    const tall = (counter.of(interval) || 0) / most * (TRACK_HEIGHT - 5), y = top + TRACK_HEIGHT - 2 - tall;
    pen.fillStyle = colour("panel");
    pen.fillRect(left, y, right - left, tall + 1);
    pen.fillStyle = colour("faint");
    pen.fillRect(left, y, right - left, 1);
  }
}

function paintReleases(pen, width, height) {
  let freeFrom = 0;
  for (const {row, tick} of releases) {
    const x = Math.round(shareOfWidth(tick) * width), wide = pen.measureText(row.name).width + 8;
    pen.fillStyle = colour("ink");
    pen.fillRect(x, 0, 1, height);
    if (x < freeFrom)
      continue;
    pen.fillRect(x, 0, wide, 16);
    pen.fillStyle = colour("paper");
    pen.fillText(row.name, x + 4, 9);
    freeFrom = x + wide;
  }
}

/**
 * Samples that come in a burst must not flatten all the rest.
 * @param {Float64Array} values
 */
function usualPeak(values) {
  const sorted = values.toSorted(), usual = sorted[Math.floor(0.97 * (sorted.length - 1))];
  return isStore || !usual && data.sides[0].unit !== "ns" ? sorted.at(-1) : Math.min(sorted.at(-1), 1.1 * usual);
}

/** Its arguments are all that the picture depends on. */
const paintTimeline = remembered((rows, from, to, width, marked, _isDark) => {
  const enough = (sampleAt(to) - sampleAt(from)) * runningShare / SAMPLES_IN_COLUMN;
  const columnCount = Math.ceil(Math.min(to - from, isStore ? width : clamp(enough, 20, width / 2)));
  const columns = timeline.columns = timelineColumns(rows, from, to, columnCount, marked);
  const height = rows.reduce((sum, row) => sum + row.height, tracks.length * TRACK_HEIGHT);
  const pen = freshCanvas(byId("chart"), width, height);
  // Rows of a kind share a scale, which is one core at least.
  const oneCore = !isStore && data.sides[0].unit === "ns" ? (to - from) / columnCount * data.tickNs : 0;
  const peak = isAll => largest(columns.filter((_, i) => !rows[i].key === isAll), each => usualPeak(each.running));
  const most = [false, true].map(isAll => Math.max(oneCore, peak(isAll)));
  let top = 0;
  const endRow = tall => {
    pen.fillStyle = colour("rule");
    pen.fillRect(0, (top += tall) - 1, width, 1);
  };
  rows.forEach((row, i) => {
    paintRow(pen, columns[i], most[Number(!row.key)], oneCore, row.top = top, row.height, width);
    endRow(row.height);
  });
  for (const track of tracks) {
    if (track.phases)
      paintPhases(pen, track.phases, top, width);
    else
      paintCounter(pen, track, top, width);
    endRow(TRACK_HEIGHT);
  }
  paintReleases(pen, width, height);
  paintAxis(width);
});

/** The keys of the state that hold the selection, or the baseline. */
const selectionKeys = isBase => isBase ? ["baseFrom", "baseTo", "baseRows"] : ["from", "to", "rows"];

/** What else changes when the baseline is chosen from a side. */
function baselineFrom(side) {
  const base = side ? "input" : "part";
  return base === state.base ? {} : {base, baseFrom: "", baseTo: "", baseRows: []};
}

/**
 * @param {Row} row
 * @param {MouseEvent} event
 */
function chooseRow(row, event) {
  const isBase = event.shiftKey || row.side > 0, key = selectionKeys(isBase)[2], rows = state[key];
  const others = event.ctrlKey || event.metaKey ? rows.filter(each => each !== row.key) : [];
  const isUndone = !row.key || rows.includes(row.key) && others.length === rows.length - 1;
  update({...isBase ? baselineFrom(row.side) : {}, [key]: isUndone ? others : [...others, row.key]});
}

const drawRowNames = remembered((rows, time) => {
  const label = (tag, properties, height, name, figure) => {
    const made = element(tag, {title: name, ...properties}, element("span", {className: "name"}, name),
                         element("span", {className: "faint"}, figure));
    made.style.height = height + "px";
    return made;
  };
  const totalText = ({running, waiting, side}) =>
      time === "off-cpu" ? duration(waiting) : amountText(running + (time === "wall" ? waiting : 0), data.sides[side]);
  for (const row of rows)
    row.button = label("button", {className: row.isInner ? "inner" : "", onclick: event => chooseRow(row, event)},
                       row.height, row.name, totalText(row));
  byId("lane-names")
      .replaceChildren(
          byId("legend"), ...rows.map(row => row.button),
          ...tracks.map(track => label("div", {className: "faint"}, TRACK_HEIGHT, track.name,
                                       track.phases ? "" : "≤ " + track.text(highestOf(track)))));
});

function placeRange(id, from, to, isShown) {
  const [left, right] = [from, to].map(tick => clamp(shareOfWidth(tick), 0, 1) * 100);
  Object.assign(byId(id).style, {left: left + "%", width: Math.max(0, right - left) + "%"});
  byId(id).hidden = !isShown;
}

/** @param {Shown} shown */
function drawTimeline({now, base}) {
  byId("timeline").hidden = !hasTimes || Boolean(state.folded);
  timeline.from = clamp(parseTick(state.zoomFrom, span.from), span.from, span.to - 1);
  timeline.to = clamp(parseTick(state.zoomTo, span.to), timeline.from + 1, span.to);
  if (byId("timeline").hidden)
    return;
  drawRowNames(timeline.rows = timelineRows(state.by), state.time);
  for (const row of timeline.rows) {
    row.button.ariaPressed = String(!row.side && state.rows.includes(row.key));
    const isBaseSide = base && row.side === Number(state.base === "input");
    row.button.classList.toggle("base",
                                Boolean(isBaseSide) && (state.baseRows.includes(row.key) || row.side > 0 && !row.key));
  }
  const marked = matchingFunctions(state.search) ?? (chosenFunction() < 0 ? null : onlyFunction(chosenFunction()));
  byId("legend-waiting").hidden = !hasOffCpu;
  byId("legend-marked").hidden = !marked;
  paintTimeline(timeline.rows, timeline.from, timeline.to, byId("plot").clientWidth, marked, isDark());
  const hasRange = Boolean(state.from || state.to);
  placeRange("before", timeline.from, now.from, hasRange);
  placeRange("after", now.to, timeline.to, hasRange);
  placeRange("range", now.from, now.to, hasRange);
  placeRange("base-range", base?.from ?? 0, base?.to ?? 0, base && (state.baseFrom || state.baseTo));
}

/** @returns {{row: number, track: number}} What the pointer is over; either may be -1. */
function placeUnder(event) {
  const y = event.clientY - byId("chart").getBoundingClientRect().top, last = timeline.rows.at(-1);
  return {
    row: timeline.rows.findIndex(row => y >= row.top && y < row.top + row.height),
    track: Math.floor((y - last.top - last.height) / TRACK_HEIGHT)
  };
}

const atTick = (items, tick) => items.find(item => tick >= tickOfSeconds(item.start) && tick < tickOfSeconds(item.end));

/** @returns {string[]} */
function timelineTip(event) {
  const {row, track} = placeUnder(event), tick = Math.min(tickUnder(event), timeline.to - 0.001);
  const when = tickText(Math.floor(tick)) + (isStore ? "" : " s");
  if (row >= 0) {
    const columns = timeline.columns[row], column = Math.floor(shareOfWidth(tick) * columns.running.length);
    const side = data.sides[timeline.rows[row].side],
          length = (timeline.to - timeline.from) / columns.running.length * data.tickNs;
    const running = columns.running[column], waiting = columns.waiting[column], marked = columns.marked[column];
    return [
      timeline.rows[row].name, when,
      side.unit === "ns" ? `${duration(running)} on the CPU: ${(running / length).toFixed(2)} cores`
                         : `${count(running)} ${side.unit}`,
      marked ? `${percent(marked, running)} of that in ${state.search || state.func}` : "",
      waiting ? `${duration(waiting)} off the CPU` : ""
    ];
  }
  const under = tracks[track], item = under && atTick(under.phases ?? counters, tick);
  if (!item)
    return [];
  return under.phases ? [item.kind, item.evidence ?? "", "Click to select it"]
                      : [`${under.name}: ${under.text(under.of(item) || 0)}`, when];
}

/**
 * @param {boolean} isBase
 * @param {number} from
 * @param {number} to In ticks.
 */
function rangeChanges(isBase, from, to) {
  const [fromKey, toKey] = selectionKeys(isBase);
  return {[fromKey]: tickText(from), [toKey]: tickText(to)};
}

function followDrag(event, entry) {
  const {start, isBase, side} = timeline.drag, here = tickUnder(event);
  // The ends are no more exact than a pixel, so that they read well.
  const step =
      isStore ? 1 : 10 ** Math.max(0, Math.floor(Math.log10((timeline.to - timeline.from) / byId("plot").clientWidth)));
  const from = Math.floor(Math.min(start, here) / step) * step, to = Math.ceil(Math.max(start, here) / step) * step;
  update({...isBase ? baselineFrom(side) : {}, ...rangeChanges(isBase, from, Math.max(to, from + step))}, entry);
}

/** A click selects a phase or a store's hour, and else lets go of the range. */
function clickTimeline(event) {
  const {isBase, side} = timeline.drag, tick = tickUnder(event), [fromKey, toKey] = selectionKeys(isBase);
  const phase = atTick(tracks[placeUnder(event).track]?.phases ?? [], tick);
  if (phase)
    update({
      ...isBase ? baselineFrom(side) : {},
      ...rangeChanges(isBase, Math.floor(tickOfSeconds(phase.start)), Math.floor(tickOfSeconds(phase.end)) + 1)
    });
  else if (isStore && !state[fromKey])
    followDrag(event, "push");
  else
    update({[fromKey]: "", [toKey]: ""});
}

/** @param {KeyboardEvent} event */
function moveRange(event) {
  const direction = {ArrowLeft: -1, ArrowRight: 1}[event.key];
  if (!direction)
    return;
  event.preventDefault();
  const step = Math.ceil((timeline.to - timeline.from) / 20), {from, to} = currentWeights().now;
  const shift = clamp(direction * step, span.from - from, Math.max(0, span.to - to));
  const range = !state.from && !state.to ? [timeline.from, timeline.from + step]
                : event.shiftKey         ? [from, clamp(to + direction * step, from + 1, span.to)]
                                         : [from + shift, to + shift];
  update(rangeChanges(false, ...range), "replace");
}

function startTimeline() {
  const plot = byId("plot");
  plot.onpointerdown = event => {
    if (event.button)
      return;
    const side = timeline.rows[placeUnder(event).row]?.side ?? 0;
    timeline
        .drag = {start: tickUnder(event), x: event.clientX, side, isBase: event.shiftKey || side > 0, hasMoved: false};
    plot.setPointerCapture(event.pointerId);
  };
  plot.onpointermove = event => {
    showTip(event, timeline.drag ? [] : timelineTip(event));
    if (timeline.drag && (timeline.drag.hasMoved ||= Math.abs(event.clientX - timeline.drag.x) > 3))
      followDrag(event, "none");
  };
  plot.onpointerup = event => {
    if (timeline.drag?.hasMoved)
      followDrag(event, "push");
    else if (timeline.drag)
      clickTimeline(event);
    timeline.drag = null;
  };
  plot.onpointercancel = () => timeline.drag = null;
  plot.onpointerleave = showTip;
  byId("timeline").onkeydown = moveRange;
}
