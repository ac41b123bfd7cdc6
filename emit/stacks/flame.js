// The flame graph, for the SVG of hotfeed flame and the page of hotfeed view: layout, zoom, labels and search.
// Each brings its own tree, and paints the boxes in its own way. Colours by name come from flame_svg.c.

const LEAST_LABEL_LETTERS = 4;

/**
 * @typedef {{above: ?Frame, depth: number, gap?: number}} Frame `gap` is the size of what is left out before it.
 * @typedef {{frame: Frame, x: number, width: number, isCaller: boolean}} Box
 */

/**
 * The frames that are wide enough to see. The callers of the zoomed one fill the width, as it does.
 * @param {Frame} zoomed
 * @param {{below: (frame: Frame) => Frame[], sizeOf: (frame: Frame) => number, order?: Function}} tree
 * @returns {Box[][]} By depth.
 */
function layFlame(zoomed, {below, sizeOf, order}, width, leastWidth, mostRows = Infinity) {
  const rows = [], scale = width / (sizeOf(zoomed) || 1);
  for (let frame = zoomed; frame; frame = frame.above)
    rows[frame.depth] = [{frame, x: 0, width, isCaller: frame !== zoomed}];
  while (rows.length < mostRows) {
    const row = [];
    for (let {frame: above, x} of rows.at(-1)) {
      for (const frame of order ? below(above).sort(order) : below(above)) {
        const wide = sizeOf(frame) * scale;
        x += (frame.gap ?? 0) * scale;
        if (wide >= leastWidth)
          row.push({frame, x, width: wide, isCaller: false});
        x += wide;
      }
    }
    if (!row.length)
      break;
    rows.push(row);
  }
  return rows;
}

/** As much of a name as fits a box, with letters of this width. */
function frameLabel(name, width, letter) {
  const room = Math.floor((width - 4) / letter);
  return width < LEAST_LABEL_LETTERS * letter ? "" : name.length <= room ? name : name.slice(0, room - 2) + "..";
}

/**
 * Names are full of brackets and stars, so the text itself matches too, and alone if it is a name in brackets or no
 * regular expression. Capitals make the case count.
 * @returns {?RegExp}
 */
function patternOf(query) {
  const flags = /\p{Lu}/u.test(query) ? "" : "i", plain = query.replace(/[^\w\s]/g, "\\$&");
  try {
    return query ? new RegExp(/^\[[^\]-]{4,}\]$/.test(query) ? plain : `${plain}|${query}`, flags) : null;
  } catch {
    return new RegExp(plain, flags);
  }
}

/**
 * Marks the nodes whose stack holds a marked function.
 * @param {{size: number, parent: Int32Array, func: Int32Array}} nodes Parents come first, and 0 is the root.
 * @param {Uint8Array} marked
 */
function nodesBelow({size, parent, func}, marked) {
  const below = new Uint8Array(size);
  for (let node = 1; node < size; node++)
    below[node] = below[parent[node]] | marked[func[node]];
  return below;
}

/**
 * A stack counts once, however many of its frames match, and whether or not they are drawn.
 * @param {Float64Array} total By node.
 * @param {Uint8Array} matches By function.
 */
function matchedWeight(nodes, total, matches) {
  const {size, parent} = nodes, below = nodesBelow(nodes, matches);
  let sum = 0;
  for (let node = 1; node < size; node++)
    if (below[node] > below[parent[node]])
      sum += total[node];
  return sum;
}
