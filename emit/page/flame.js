// The flame graph. Its root is at the top, where it stays in sight however deep the stacks are.

const FRAME_HEIGHT = 18, LEAST_FRAME_WIDTH = 0.75, MOST_FLAME_ROWS = 800;

/**
 * @typedef {{branch: Branch, x: number, width: number}} Box
 * @type {{shown: ?Shown, rows: Box[][], chosen: number[]}} `chosen` is a path.
 */
const flame = {
  shown: null,
  rows: [],
  chosen: []
};

const flameRoot = remembered(rootBranch);
const nameOrder = new Int32Array(data.functions.length);
[...data.functions.keys()]
    .sort((a, b) => data.functions[a].name < data.functions[b].name ? -1 : 1)
    .forEach((func, rank) => nameOrder[func] = rank);

/**
 * @param {Shown} shown
 * @param {Branch} zoomed The frame that fills the width.
 * @returns {Box[][]} By depth.
 */
const layFlame = remembered((shown, zoomed, width) => {
  const rows = [], scale = width / zoomed.total;
  for (let branch = zoomed; branch; branch = branch.above)
    rows[branch.depth] = [{branch, x: 0, width}];
  while (rows.length < MOST_FLAME_ROWS) {
    const row = [];
    for (let {branch, x} of rows.at(-1)) {
      for (const below of branchesBelow(shown, branch).sort((a, b) => nameOrder[a.func] - nameOrder[b.func])) {
        if (below.total * scale >= LEAST_FRAME_WIDTH)
          row.push({branch: below, x, width: below.total * scale});
        x += below.total * scale;
      }
    }
    if (!row.length)
      break;
    rows.push(row);
  }
  return rows;
});

/** By function: warm for called code, teal for inlined, blue for the kernel's and grey for what has no name. */
const frameColours = remembered(dark => data.functions.map(({name, kind}) => {
  let hash = 0;
  for (let i = 0; i < name.length; i++)
    hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  const [hue, range, saturation] = kind === "kernel"    ? [205, 20, 70]
                                   : name[0] === "["    ? [30, 10, 8]
                                   : kind === "inlined" ? [160, 25, 45]
                                                        : [14, 32, 88];
  return `hsl(${hue + hash % range} ${saturation * (dark ? 0.62 : 1)}% ${(dark ? 30 : 72) + hash % 7}%)`;
}));

/**
 * Red grew and blue shrank, the more so the larger a part of the frame the change is.
 * @param {Branch} branch
 */
function changeColour(branch, {now, base, isAbsolute}, dark) {
  const scale = isAbsolute && state.colour.endsWith("change") ? 1 : now.weight / (base.weight || 1);
  const change =
      state.colour.startsWith("self") ? branch.self - branch.baseSelf * scale : branch.total - branch.baseTotal * scale;
  const strength = Math.min(1, Math.abs(change) / Math.max(branch.total, branch.baseTotal * scale, 1));
  const saturation = Math.round(Math.sqrt(strength) * (dark ? 62 : 90));
  const lightness = Math.round(dark ? 22 + 20 * strength : 91 - 25 * strength);
  return `hsl(${change > 0 ? 4 : 214} ${saturation}% ${lightness}%)`;
}

const branchName = branch => data.functions[branch.func]?.name ?? "all";

/** @param {Shown} shown */
function drawFlame(shown) {
  const width = byId("flame-view").clientWidth, root = flameRoot(shown, Boolean(state.up)), dark = isDark();
  let zoomed = followPath(shown, root, state.frame.map(key => functionByKey.get(key)));
  while (!zoomed.total && zoomed.above)
    zoomed = zoomed.above;
  Object.assign(flame, {shown, root, rows: layFlame(shown, zoomed, width)});
  const pen = freshCanvas(byId("flame"), width, flame.rows.length * FRAME_HEIGHT + 2), chosen = chosenBox()?.branch;
  const matches = matchingFunctions(state.search), colours = frameColours(dark), ink = colour("ink"),
        plain = colour("rule");
  const letter = pen.measureText("abcdefghijklmnopqrstuvwxyz_").width / 27, func = chosenFunction();
  for (const {branch, x, width: wide} of flame.rows.flat()) {
    const y = branch.depth * FRAME_HEIGHT + 1;
    pen.globalAlpha = branch.depth < zoomed.depth || matches && !matches[branch.func] ? 0.4 : 1;
    pen.fillStyle = matches?.[branch.func] ? (dark ? "#7447c2" : "#cdb0ff")
                    : shown.base           ? changeColour(branch, shown, dark)
                                           : colours[branch.func] ?? plain;
    pen.fillRect(x, y, wide > 2 ? wide - 1 : wide, FRAME_HEIGHT - 1);
    pen.globalAlpha = 1;
    if (wide > 4 * letter) {
      const name = branchName(branch), room = Math.floor((wide - 8) / letter);
      pen.fillStyle = ink;
      pen.fillText(name.length > room ? name.slice(0, room - 1) + "…" : name, x + 4, y + FRAME_HEIGHT / 2, wide - 7);
    }
    if (func >= 0 && branch.func === func) {
      Object.assign(pen, {strokeStyle: ink, lineWidth: branch === chosen ? 2 : 0.75});
      pen.strokeRect(x + 0.5, y + 0.5, wide - 2, FRAME_HEIGHT - 2);
    }
  }
}

/**
 * The box that was last chosen here, or else the chosen function's widest.
 * @returns {Box|undefined}
 */
function chosenBox() {
  const func = chosenFunction(), branch = followPath(flame.shown, flame.root, flame.chosen);
  const boxes = flame.rows.flat().filter(box => box.branch.func === func);
  return boxes.find(box => box.branch === branch) ?? boxes.sort((a, b) => b.width - a.width)[0];
}

/**
 * @param {MouseEvent} event
 * @returns {Box|undefined}
 */
function boxUnder(event) {
  const row = flame.rows[Math.floor((event.offsetY - 1) / FRAME_HEIGHT)];
  return row?.find(box => event.offsetX >= box.x && event.offsetX < box.x + box.width);
}

/** @param {Box|undefined} box */
function chooseBox(box) {
  flame.chosen = box ? pathTo(box.branch) : [];
  update({func: data.functions[box?.branch.func]?.key ?? ""}, "replace");
}

const zoomToBox = box => update({frame: box ? pathTo(box.branch).map(func => data.functions[func].key) : []});

/** @param {KeyboardEvent} event */
function moveInFlame(event) {
  const box = chosenBox() ?? flame.rows[0][0], depth = box.branch.depth, row = flame.rows[depth];
  const candidates = {
    ArrowLeft: [row[row.indexOf(box) - 1]],
    ArrowRight: [row[row.indexOf(box) + 1]],
    ArrowUp: flame.rows[depth - 1]?.filter(other => other.branch === box.branch.above) ?? [],
    ArrowDown:
        flame.rows[depth + 1]?.filter(other => other.branch.above === box.branch).sort((a, b) => b.width - a.width) ??
            [],
  }[event.key];
  if (!candidates && event.key !== " ")
    return;
  event.preventDefault();
  if (!candidates)
    return zoomToBox(box);
  const next = candidates[0] ?? box, pane = byId("flame-view"), top = next.branch.depth * FRAME_HEIGHT;
  chooseBox(next);
  pane.scrollTop = clamp(pane.scrollTop, top + 2 * FRAME_HEIGHT - pane.clientHeight, top);
}

function startFlame() {
  Object.assign(byId("flame"), {
    onmousemove(event) {
      const branch = boxUnder(event)?.branch, func = data.functions[branch?.func];
      showTip(event,
              branch ? [branchName(branch), ...figureLines(branch, flame.shown), func ? whereIs(func) : ""] : []);
    },
    onmouseleave: showTip,
    onclick: event => chooseBox(boxUnder(event)),
    ondblclick: event => zoomToBox(boxUnder(event)),
  });
  byId("flame-view").onkeydown = moveInFlame;
}
