// Unpacks what page_data.c wrote. views/page/page_model.h says what the parts mean.

/**
 * @typedef {{name: string, symbol?: string, binary: string, file: string, kind: "called"|"inlined"|"kernel",
 *            colour: string}} Func
 * @typedef {{process: string, thread: string, program: string, build: string, pid: number, tid: number,
 *            debut: number, side: number}} Lane
 * @typedef {{size: number, parent: Int32Array, func: Int32Array}} Nodes Parents come first, and 0 is the root.
 */

async function unpack() {
  const text = byId("data").textContent;
  const packed = Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), character => character.charCodeAt(0));
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * Fills a column with LEB128 numbers, and returns where they end.
 * @param {Uint8Array} bytes
 */
function readNumbers(bytes, position, column, first = 0) {
  for (let i = first; i < column.length; i++) {
    let byte = bytes[position++], value = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128)
      value += ((byte = bytes[position++]) & 127) * scale;
    column[i] = value;
  }
  return position;
}

/** Whether the next numbers have a byte each. */
function areBytes(bytes, position, length) {
  for (let i = position; i < position + length; i++)
    if (bytes[i] > 127)
      return false;
  return true;
}

/**
 * @param {(Type: Function, length: number, first?: number) => Int32Array} column Reads the next one.
 * @returns {Nodes}
 */
function readNodes(column, size, functionCount) {
  const parent = column(Int32Array, size, 1), func = column(Int32Array, size, 1).fill(-1, 0, 1);
  let newCount = 0;
  for (let node = 1; node < size; node++)
    newCount += func[node] ? 0 : 1;
  const newCallees = column(Int32Array, newCount);
  const calleesOf = Array.from({length: functionCount + 1}, () => []);
  for (let node = 1, next = 0; node < size; node++) {
    parent[node] = node - 1 - parent[node];
    const callees = calleesOf[func[parent[node]] + 1];
    func[node] = callees[(func[node] || callees.push(newCallees[next++])) - 1];
  }
  return {size, parent, func};
}

/** @returns {{sample: Int32Array, end: Float64Array}} Each wait's end in nanoseconds. A store has none. */
function readWaits(column, {site, tick}, {isOffCpu}, {labels, tickNs}) {
  const sample = new Int32Array(labels || !isOffCpu.includes(1) ? 0 : site.length);
  let found = 0;
  for (let i = 0; i < sample.length; i++)
    if (isOffCpu[site[i]])
      sample[found++] = i;
  const end = column(Float64Array, found);
  for (let wait = 0; wait < found; wait++)
    end[wait] += tick[sample[wait]] * tickNs;
  return {sample: sample.subarray(0, found), end};
}

/** @param {Uint8Array} bytes */
function decode(bytes) {
  let position = bytes.indexOf(10) + 1;
  const outline = JSON.parse(new TextDecoder().decode(bytes.subarray(0, position)),
                             (key, value) => typeof value === "string" && key !== "thread" ? visible(value) : value);
  outline.code = bytes.subarray(position, position += outline.codeSize);
  const column = (Type, length, first) => {
    const made = new Type(length);
    position = readNumbers(bytes, position, made, first);
    return made;
  };
  // For a column that is only read, and that can often stay where it is.
  const smallColumn = (Type, length) =>
      areBytes(bytes, position, length) ? bytes.subarray(position, position += length) : column(Type, length);
  const {siteCount, sampleCount} = outline, nodes = readNodes(column, outline.nodeCount + 1, outline.functions.length);
  const sites = {
    node: column(Int32Array, siteCount),
    instruction: column(Int32Array, siteCount),
    isOffCpu: smallColumn(Int32Array, siteCount)
  };
  const tick = column(Int32Array, sampleCount), lowBytes = bytes.subarray(position, position += sampleCount);
  const site = column(Int32Array, sampleCount);
  for (let i = 0, now = 0; i < sampleCount; i++) {
    tick[i] = now += tick[i];
    site[i] = site[i] << 8 | lowBytes[i];
  }
  const samples = {
    tick,
    site,
    lane: smallColumn(Int32Array, sampleCount),
    weight: column(Float64Array, sampleCount),
    count: smallColumn(Float64Array, sampleCount)
  };
  const waits = readWaits(column, samples, sites, outline);
  for (const lane of outline.lanes) {
    lane.values = lane.thread.split("\n").map(visible);
    lane.thread = visible(lane.thread);
  }
  return {...outline, nodes, sites, samples, waits};
}

const data = decode(await unpack().catch(error => {
  byId("title").textContent = "This file is damaged, or the browser is too old to unpack it.";
  throw error;
}));
const isStore = Boolean(data.labels);
const hasOffCpu = data.sites.isOffCpu.includes(1);
/** The ticks that hold samples. */
const span = {
  from: isStore ? data.samples.tick[0] ?? 0 : 0,
  to: (data.samples.tick.at(-1) ?? 0) + 1
};
const hasTimes = isStore || span.to > 1;

/** In an address a function goes by its name, so that a link also fits the page of another recording. */
const functionByKey = new Map();
data.functions.forEach((func, number) => {
  func.key = func.name;
  for (let namesake = 2; functionByKey.has(func.key); namesake++)
    func.key = `${func.name} #${namesake}`;
  functionByKey.set(func.key, number);
});

/**
 * @param {number} tick
 * @returns {string} Seconds as --from takes them, or for a store the hour as --since does.
 */
function tickText(tick) {
  return isStore ? new Date(tick * 36e5).toISOString().slice(0, 16) + "Z" : String(tick * data.tickNs / 1e9);
}

/**
 * @param {string} text
 * @param {number} fallback For text that is no time.
 */
function parseTick(text, fallback) {
  const tick =
      isStore ? Date.parse(/T[\d:]+$/.test(text) ? text + "Z" : text) / 36e5 : parseFloat(text) * 1e9 / data.tickNs;
  return Number.isFinite(tick) ? Math.round(tick) : fallback;
}
