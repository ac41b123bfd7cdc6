// The arrows from jumps to their targets, beside the instructions.

const LANES = 8, LANE_WIDTH = 6;

// Short jumps take the inner lanes. Those that find no lane share the outermost, and show only when pointed at.
function layArrows() {
  const arrows = [], lanes = Array.from({length: LANES}, () => []);
  const middle = row => row.offsetTop + 9.5;
  for (const instruction of listing.shown.instructions) {
    const from = listing.rows.get(instruction), to = listing.rows.get(listing.shown.instructions[instruction.jumpsTo]);
    const taken = instruction.conditional ? instruction.taken : instruction.executions;
    if (to && from.classList.contains("instruction"))
      arrows.push({from, to, start: middle(from), end: middle(to), taken});
  }
  const length = arrow => Math.abs(arrow.end - arrow.start);
  for (const arrow of arrows.sort((a, b) => !a.taken - !b.taken || length(a) - length(b))) {
    arrow.top = Math.min(arrow.start, arrow.end);
    arrow.bottom = Math.max(arrow.start, arrow.end);
    const fits = other => other.to === arrow.to || other.bottom < arrow.top || other.top > arrow.bottom;
    arrow.lane = lanes.findIndex(lane => lane.every(fits));
    lanes[arrow.lane]?.push(arrow);
  }
  return arrows;
}

function drawArrows() {
  const shape = tag => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const gutter = byId("gutter"), picture = shape("svg"), width = (LANES + 2) * LANE_WIDTH;
  gutter.style.minWidth = width + "px";
  listing.arrows = layArrows();
  for (const arrow of listing.arrows) {
    const x = -6.5 - LANE_WIDTH * (arrow.lane < 0 ? LANES : arrow.lane);
    arrow.path = shape("path");
    arrow.path.setAttribute("d", `M0 ${arrow.start}H${x}V${arrow.end}H0m-4 -3l4 3l-4 3`);
    arrow.path.classList.toggle("taken", Boolean(arrow.taken));
    picture.append(arrow.path);
  }
  picture.setAttribute("width", 1);
  picture.setAttribute("height", 1);
  picture.style.left = gutter.offsetLeft + gutter.offsetWidth + "px";
  byId("code").querySelector("svg")?.remove();
  byId("code").append(picture);
  lightArrows(null);
}

function lightArrows(row) {
  for (const arrow of listing.arrows) {
    const isLit = arrow.from === row || arrow.to === row;
    arrow.path.classList.toggle("lit", isLit);
    arrow.path.style.display = isLit || arrow.lane >= 0 ? "" : "none";
  }
}
