// All that the user has chosen. It lives in the address's fragment, so that Back works and a link shows the same.

const DEFAULTS = {
  view: data.view,
  time: data.time,
  by: isStore ? "build" : "thread",
  from: "",
  to: "",
  rows: [],
  // The baseline is the other input, a part of this one, or none.
  base: data.sides.length > 1 ? "input" : "",
  baseFrom: "",
  baseTo: "",
  baseRows: [],
  zoomFrom: "",
  zoomTo: "",
  folded: data.view === "code" ? "1" : "",
  theme: "",
  search: "",
  focus: "",
  hide: [],
  drop: [],
  up: "",
  sort: "",
  colour: "total-change",
  widths: "both",
  // The chosen function, the frame that fills the flame graph, and the place in the listings.
  func: "",
  frame: [],
  code: "",
  // Whether the code shows below the other views too, and whether it is the baseline's.
  pane: "",
  codeSide: "",
};

/** @type {typeof DEFAULTS} */
const state = {};
/** Whether it is only a step of a drag. */
let isPassing = false;

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const [key, usual] of Object.entries(DEFAULTS))
    state[key] = Array.isArray(usual) ? given.getAll(key) : given.get(key) ?? usual;
  if (!["flame", "tree", "functions", "code"].includes(state.view))
    state.view = DEFAULTS.view;
  if (!["cpu", "off-cpu", "wall"].includes(state.time))
    state.time = DEFAULTS.time;
}

/**
 * @param {Partial<typeof DEFAULTS>} changes
 * @returns {string}
 */
function addressWith(changes) {
  const changed = Object.entries({...state, ...changes}).filter(([key, value]) => value !== DEFAULTS[key]);
  return "#" + new URLSearchParams(changed.flatMap(([key, value]) => [value].flat().map(each => [key, each])));
}

/**
 * @param {Partial<typeof DEFAULTS>} changes
 * @param {"push"|"replace"|"none"} entry What becomes of the history. Browsers limit how often it may change.
 */
function update(changes, entry = "push") {
  Object.assign(state, changes);
  if (entry !== "none" && addressWith({}) !== (location.hash || "#"))
    history[entry + "State"](null, "", addressWith({}));
  isPassing = entry === "none";
  drawPage();
  isPassing = false;
}

/** @returns {number} The chosen function, or -1. */
const chosenFunction = () => functionByKey.get(state.func) ?? -1;
