// The page's flame graph: emit/stacks/flame.js on a canvas. Its root is at the top, where it stays in sight.

const FRAME_HEIGHT = 18, LEAST_FRAME_WIDTH = 0.75, MOST_FLAME_ROWS = 800;

/** @type {{shown: ?Shown, rows: Box[][], chosen: number[]}} `chosen` is a path. */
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
 * In a comparison a frame is as wide as the mean of its two shares, so that neither side hides the other.
 * @param {Shown} shown
 */
const flameTree = remembered((shown, widths) => {
  const partOf = (side, isLeftOut) => side?.weight && !isLeftOut ? 1 / side.weight : 0;
  const now = partOf(shown.now, shown.base && widths === "baseline"), base = partOf(shown.base, widths === "selection");
  return {
    below: branch => branchesBelow(shown, branch),
    sizeOf: branch => branch.total * now + branch.baseTotal * base,
    order: (a, b) => nameOrder[a.func] - nameOrder[b.func]
  };
});
const flameRows = remembered(layFlame);

const darkened = (_, hue, saturation, lightness) => `${hue},${saturation * 0.62}%,${lightness / 2 - 2}%`;
const frameColours = remembered(
    dark => data.functions.map(({colour}) => dark ? colour.replace(/(\d+),(\d+)%,(\d+)%/, darkened) : colour));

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
  const tree = flameTree(shown, state.widths);
  while (!tree.sizeOf(zoomed) && zoomed.above)
    zoomed = zoomed.above;
  Object.assign(flame, {shown, root, rows: flameRows(zoomed, tree, width, LEAST_FRAME_WIDTH, MOST_FLAME_ROWS)});
  const pen = freshCanvas(byId("flame"), width, flame.rows.length * FRAME_HEIGHT + 2), chosen = state.func && chosenBox()?.frame;
  const matches = matchingFunctions(state.search), colours = frameColours(dark), ink = colour("ink"),
        plain = colour("rule");
  const letter = pen.measureText("abcdefghijklmnopqrstuvwxyz_").width / 27, func = chosenFunction();
  for (const {frame: branch, x, width: wide, isCaller} of flame.rows.flat()) {
    const y = branch.depth * FRAME_HEIGHT + 1;
    pen.globalAlpha = isCaller || matches && !matches[branch.func] ? 0.4 : 1;
    pen.fillStyle = matches?.[branch.func] ? (dark ? "#7447c2" : "#cdb0ff")
                    : shown.base           ? changeColour(branch, shown, dark)
                                           : colours[branch.func] ?? plain;
    pen.fillRect(x, y, wide > 2 ? wide - 1 : wide, FRAME_HEIGHT - 1);
    pen.globalAlpha = 1;
    const label = frameLabel(branchName(branch), wide, letter);
    if (label) {
      pen.fillStyle = ink;
      pen.fillText(label, x + 3, y + FRAME_HEIGHT / 2, wide - 5);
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
  const boxes = flame.rows.flat().filter(box => box.frame.func === func);
  return boxes.find(box => box.frame === branch) ?? boxes.sort((a, b) => b.width - a.width)[0];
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
  flame.chosen = box ? pathTo(box.frame) : [];
  update({func: data.functions[box?.frame.func]?.key ?? ""}, "replace");
}

const zoomToBox = box => update({frame: box ? pathTo(box.frame).map(func => data.functions[func].key) : []});

/** @param {KeyboardEvent} event */
function moveInFlame(event) {
  const box = chosenBox() ?? flame.rows[0][0], depth = box.frame.depth, row = flame.rows[depth];
  const candidates = {
    ArrowLeft: [row[row.indexOf(box) - 1]],
    ArrowRight: [row[row.indexOf(box) + 1]],
    ArrowUp: flame.rows[depth - 1]?.filter(other => other.frame === box.frame.above) ?? [],
    ArrowDown:
        flame.rows[depth + 1]?.filter(other => other.frame.above === box.frame).sort((a, b) => b.width - a.width) ?? [],
  }[event.key];
  if (!candidates && event.key !== " ")
    return;
  event.preventDefault();
  if (!candidates)
    return zoomToBox(box);
  const next = candidates[0] ?? box, pane = byId("flame-view"), top = next.frame.depth * FRAME_HEIGHT;
  chooseBox(next);
  pane.scrollTop = clamp(pane.scrollTop, top + 2 * FRAME_HEIGHT - pane.clientHeight, top);
}

function startFlame() {
  Object.assign(byId("flame"), {
    onmousemove(event) {
      const branch = boxUnder(event)?.frame, func = data.functions[branch?.func];
      showTip(event,
              branch ? [branchName(branch), ...figureLines(branch, flame.shown), func ? whereIs(func) : ""] : []);
    },
    onmouseleave: showTip,
    onclick: event => chooseBox(boxUnder(event)),
    ondblclick: event => zoomToBox(boxUnder(event)),
  });
  byId("flame-view").onkeydown = moveInFlame;
}
