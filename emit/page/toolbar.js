// The bars around the views: what is selected, the filters that are in force, notices, and the chosen function.

const FEW_SAMPLES = 100;

/** @param {Selection} selection */
function selectionText(selection) {
  const kind = {"off-cpu": "off the CPU", wall: "of wall-clock time"}[state.time] ?? "of CPU time";
  const samples = plural(selection.count, "sample");
  if (selection.unit === "ns")
    return `${duration(selection.weight)} ${kind} · ${samples}`;
  return selection.unit === "events" ? `${count(selection.weight)} events · ${samples}` : samples;
}

/**
 * @param {string} from
 * @param {string} to Either may be empty.
 */
function rangeText(from, to) {
  const text = from && to ? `${from} – ${to}` : from ? "from " + from : to && "up to " + to;
  return text && !isStore ? text + " s" : text;
}

/** @param {string[]} rows */
function rowsText(rows, side) {
  const laneOf = key => data.lanes.find(lane => lane.side === side && laneKeys(lane).includes(key));
  return rows.map(key => laneOf(key) ? rowName(key, laneOf(key)) : key).join(", ");
}

/**
 * Each has what undoes it.
 * @param {Shown} shown
 * @returns {{text: string, undo: object, className?: string}[]}
 */
function filtersInForce({base}) {
  const side = state.base === "input" ? data.sides.length - 1 : 0,
        without = (list, key) => list.filter(each => each !== key);
  const baseParts =
      [side ? data.sides[side].title : "", rowsText(state.baseRows, side), rangeText(state.baseFrom, state.baseTo)];
  return [
    base && {
      text: `Baseline: ${baseParts.filter(Boolean).join(", ") || "all"} · ${amountText(base.weight, base)}`,
      className: "base",
      undo: {base: "", baseFrom: "", baseTo: "", baseRows: []}
    },
    (state.zoomFrom || state.zoomTo) && {text: "Zoomed timeline", undo: {zoomFrom: "", zoomTo: ""}},
    state.rows.length && {text: rowsText(state.rows, 0), undo: {rows: []}},
    (state.from || state.to) && {text: rangeText(state.from, state.to), undo: {from: "", to: ""}},
    ...state.drop.map(key => ({text: "Dropped: " + key, undo: {drop: without(state.drop, key)}})),
    ...state.hide.map(key => ({text: "Hidden: " + key, undo: {hide: without(state.hide, key), frame: []}})),
    state.focus && {text: "Focus: " + state.focus, undo: {focus: "", frame: []}},
    state.frame.length && state.view === "flame" && {text: "Zoomed: " + state.frame.at(-1), undo: {frame: []}},
  ].filter(Boolean);
}

/**
 * @param {Shown} shown
 * @returns {string[]}
 */
function notices({now, base, isAbsolute}) {
  const few = (selection, name) => {
    const kept = Math.ceil(selection.count / data.thinning);
    const isMeasured = state.time === "off-cpu" || selection.waited > 0.9 * selection.weight;
    if (kept >= FEW_SAMPLES || !data.sampleCount || isMeasured && kept)
      return "";
    // Half the width of the 95% interval of a share of one half.
    const doubt = count(98 / Math.sqrt(kept));
    return kept ? `Too few samples in the ${name}: with ${count(kept)}, a share can be off by ${doubt} points.`
                : `The ${name} holds no samples.`;
  };
  const lengthText = ({length}) => isStore ? plural(length, "hour") : duration(length * data.tickNs);
  const isUneven =
      base?.count && now.count && (isStore || state.base !== "input") && Math.abs(now.length / base.length - 1) > 0.1;
  return [
    isUneven ? `The selection covers ${lengthText(now)} and the baseline ${lengthText(base)}, ` +
                   "so shares compare better than times."
             : "",
    few(now, "selection"),
    base ? few(base, "baseline") : "",
    data.thinning > 1 ? `Thinned to one sample in ${count(data.thinning)}. ` +
                            "The timeline's rows keep their totals; the figures of functions are estimates."
                      : "",
    isAbsolute ? "" : "The two sides have no common unit, so only their shares are compared.",
    hasTimes && data.sides.some(side => side.hasUntimed) ? "Some samples have no times, and stand at 0 s." : "",
    ...data.notes,
  ].filter(Boolean);
}

/** @param {Shown} shown */
function drawFooter(shown) {
  const func = subjectFunction();
  byId("actions").hidden = func < 0;
  byId("chosen").replaceChildren(
      ...func < 0 ? [element("span", {className: "faint"}, "Click a function to see its code. ? lists the keys.")] : [
        element("b", {}, data.functions[func].name), " · " + figureLines(figuresOf(shown, func), shown).join(" · ")
      ]);
}

/** @param {Shown} shown */
function drawBars(shown) {
  const {now, base} = shown;
  byId("amount").textContent = selectionText(now);
  Object.assign(byId("amount").dataset, {weight: now.weight, samples: now.count});
  for (const id of ["time", "by", "from", "to", "search", "colour", "widths"])
    if (byId(id).value !== state[id])
      byId(id).value = state[id];
  byId("releases").value =
      releases.findIndex(({row, before}) => String(state.rows) === row.key && String(state.baseRows) === before.key);
  byId("up").checked = Boolean(state.up);
  byId("up-label").hidden = !["flame", "tree"].includes(state.view);
  byId("colour").hidden = byId("widths").hidden = !base || state.view !== "flame";
  byId("zoom").hidden = !state.from && !state.to;
  byId("fold-timeline").ariaExpanded = String(!state.folded);
  byId("chips").replaceChildren(...filtersInForce(shown).map(
      ({text, undo, className = ""}) =>
          element("button", {className, title: "Remove: " + text, onclick: () => update(undo)}, "✕ " + text)));
  if (!base && data.sides.length > 1)
    byId("chips").append(
        element("button", {onclick: () => update({base: "input"})}, "Compare with " + data.sides[1].title));
  byId("notices").replaceChildren(...notices(shown).map(text => element("li", {}, text)));
  for (const tab of byId("tabs").children) {
    tab.ariaSelected = String(tab.dataset.view === state.view);
    byId(tab.dataset.view + "-view").hidden = tab.dataset.view !== state.view;
  }
  byId("code-view").hidden &&= !isPaneOpen();
  byId("code-view").classList.toggle("pane", isPaneOpen());
  if (state.view !== "code") {
    const matches = matchingFunctions(state.search);
    byId("found").textContent =
        matches ? `${percent(matchedWeight(shown.tree, now.byNode.total, matches), now.weight)} matched` : "";
  }
}

function startBars() {
  const option = (value, text) => element("option", {value}, text), side = data.sides[0];
  byId("title").textContent = byId("title").title = [side.title, ...new Set(side.events)].join(" · ");
  byId("time").hidden = !hasOffCpu;
  byId("time").querySelector("[value=wall]").disabled = side.unit !== "ns";
  byId("by").append(
      ...isStore ? ["build", ...data.labels].map(label => option(label, "By " + label))
                 : [option("thread", "By thread"), option("pid", "By process"), option("name", "By process name")]);
  byId("releases")
      .append(option(-1, "Compare releases…"),
              ...releases.map(({row, before}, i) => option(i, `${before.name} → ${row.name}`)).reverse());
  byId("releases").hidden = !releases.length;
  byId("releases").onchange = ({target}) => {
    const release = releases[target.value];
    update({
      from: "",
      to: "",
      baseFrom: "",
      baseTo: "",
      base: release ? "part" : "",
      rows: release ? [release.row.key] : [],
      baseRows: release ? [release.before.key] : []
    });
  };
  for (const id of ["by", "bounds", "set-base", "fold-timeline"])
    byId(id).hidden = !hasTimes;
  byId("bounds").classList.toggle("dates", isStore);
  for (const id of ["time", "by", "from", "to", "colour", "widths"])
    byId(id).onchange = ({target}) => update({[id]: target.value.trim()});
  byId("search").oninput = ({target}) => update({search: target.value}, "replace");
  for (const tab of byId("tabs").children)
    tab.onclick = () => openView(tab.dataset.view);
  for (const button of byId("actions").children)
    button.onclick = () => act(button.dataset.action);
  for (const id of ["up", "zoom", "set-base", "fold-timeline", "theme", "help-button"])
    byId(id).onclick = () => act(id);
}
