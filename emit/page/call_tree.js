// The tree of all stacks, as focus, hide and drop shape it, and sums over it.

/**
 * @typedef {Nodes & {firstChild: Int32Array, nextSibling: Int32Array, nodeOf: ?Int32Array}} Tree
 *   `nodeOf` takes the page's nodes to these, or to -1.
 * @typedef {{self: Float64Array, total: Float64Array}} Sums By node or by function.
 */

/**
 * @param {Nodes} nodes
 * @param {?Int32Array} nodeOf
 * @returns {Tree}
 */
function linkTree({size, parent, func}, nodeOf) {
  const firstChild = new Int32Array(size), nextSibling = new Int32Array(size);
  for (let node = size - 1; node > 0; node--) {
    nextSibling[node] = firstChild[parent[node]];
    firstChild[parent[node]] = node;
  }
  return {size, parent, func, firstChild, nextSibling, nodeOf};
}

/**
 * Marks a function's first call in a stack.
 * @type {(tree: Tree) => Uint8Array}
 */
const outermostNodes = remembered(({size, parent, func, firstChild, nextSibling}) => {
  const open = new Int32Array(data.functions.length), isOutermost = new Uint8Array(size);
  for (let node = firstChild[0]; node;) {
    isOutermost[node] = open[func[node]]++ ? 0 : 1;
    let next = firstChild[node];
    for (; !next && node; node = parent[node]) {
      open[func[node]]--;
      next = nextSibling[node];
    }
    node = next;
  }
  return isOutermost;
});

/**
 * Nodes that grow by `child`, which finds or adds one.
 * @param {number} most
 */
function growingNodes(most) {
  const bits = 33 - Math.clz32(most), slots = new Int32Array(2 ** bits);
  const parent = new Int32Array(most), func = new Int32Array(most).fill(-1);
  const nodes = {
    size: 1,
    parent,
    func,
    child(above, called) {
      let slot = Math.imul(above ^ Math.imul(called, 0x85ebca6b), 0x9e3779b1) >>> 32 - bits;
      for (; slots[slot]; slot = slot + 1 & slots.length - 1)
        if (parent[slots[slot]] === above && func[slots[slot]] === called)
          return slots[slot];
      parent[nodes.size] = above;
      func[nodes.size] = called;
      return slots[slot] = nodes.size++;
    }
  };
  return nodes;
}

/**
 * @param {string} shape The JSON of the keys to focus on, to hide and to drop.
 * @returns {Tree}
 */
const shapedTree = remembered(shape => {
  const [focusKey, hidden, dropped] = JSON.parse(shape), focus = functionByKey.get(focusKey) ?? -1;
  if (focus < 0 && !hidden.length && !dropped.length)
    return linkTree(data.nodes, null);
  const HIDDEN = 1, DROPPED = 2, OUTSIDE = -1, GONE = -2, fates = new Uint8Array(data.functions.length);
  hidden.forEach(key => fates[functionByKey.get(key)] = HIDDEN);
  dropped.forEach(key => fates[functionByKey.get(key)] = DROPPED);
  const {size, parent, func} = data.nodes, nodes = growingNodes(size), nodeOf = new Int32Array(size);
  nodeOf[0] = focus < 0 ? 0 : OUTSIDE;
  for (let node = 1; node < size; node++) {
    const called = func[node], above = nodeOf[parent[node]] === OUTSIDE && called === focus ? 0 : nodeOf[parent[node]];
    nodeOf[node] = fates[called] === DROPPED               ? GONE
                   : above < 0 || fates[called] === HIDDEN ? above
                                                           : nodes.child(above, called);
  }
  return linkTree(nodes, nodeOf);
});

/**
 * The nodes at which stacks end, in order. No others have weight of their own, and they are few.
 * @type {(tree: Tree) => Int32Array}
 */
const leavesOf = remembered(({size, nodeOf}) => {
  const isLeaf = new Uint8Array(size), leaves = new Int32Array(data.siteCount), siteNode = data.sites.node;
  for (let site = 0; site < siteNode.length; site++)
    isLeaf[Math.max(0, nodeOf ? nodeOf[siteNode[site]] : siteNode[site])] = 1;
  let found = 0;
  for (let node = 1; node < size; node++)
    if (isLeaf[node])
      leaves[found++] = node;
  return leaves.subarray(0, found);
});

/**
 * @param {Tree} tree
 * @param {Float64Array} self By node.
 * @param {Float64Array} total Is overwritten.
 * @returns {Sums}
 */
function sumsByNode({size, parent}, self, total = new Float64Array(size)) {
  total.set(self);
  for (let node = size - 1; node > 0; node--)
    total[parent[node]] += total[node];
  return {self, total};
}

/**
 * @param {Tree} tree
 * @param {Float64Array} bySite
 * @param {Sums} room Is overwritten, since fresh memory would take longer than the sums.
 * @returns {Sums}
 */
function sumSites(tree, bySite, room) {
  const self = room.self.fill(0), nodeOf = tree.nodeOf, siteNode = data.sites.node;
  for (let site = 0; site < bySite.length; site++) {
    const node = nodeOf ? nodeOf[siteNode[site]] : siteNode[site];
    if (node >= 0)
      self[node] += bySite[site];
  }
  return sumsByNode(tree, self, room.total);
}

/**
 * Recursion counts once.
 * @param {Tree} tree
 * @param {Sums} byNode
 * @returns {Sums}
 */
function sumsByFunction(tree, byNode) {
  const {size, func} = tree, isOutermost = outermostNodes(tree), leaves = leavesOf(tree);
  const self = new Float64Array(data.functions.length), total = self.slice();
  const nodeSelf = byNode.self, nodeTotal = byNode.total;
  for (let i = 0; i < leaves.length; i++)
    self[func[leaves[i]]] += nodeSelf[leaves[i]];
  for (let node = 1; node < size; node++)
    total[func[node]] += nodeTotal[node] * isOutermost[node];
  return {self, total};
}

/** @param {number} wanted */
const onlyFunction = remembered(wanted => Uint8Array.from(data.functions, (_, func) => func === wanted));

/** @type {(tree: Tree, wanted: number) => number[]} */
const nodesOfFunction = remembered(({func}, wanted) => {
  const nodes = [];
  for (let node = func.indexOf(wanted); node >= 0; node = func.indexOf(wanted, node + 1))
    nodes.push(node);
  return nodes;
});

/**
 * The weight of the stacks in which each function calls `wanted`, or is called by it. A stack counts once for each.
 * @param {Tree} tree
 * @param {Sums} byNode
 * @param {number} wanted
 * @returns {{callers: Float64Array, callees: Float64Array}}
 */
function neighboursOf(tree, byNode, wanted) {
  const {parent, func, firstChild, nextSibling} = tree, isOutermost = outermostNodes(tree), total = byNode.total;
  const callers = new Float64Array(data.functions.length), callees = callers.slice();
  const isRepeat = node => {
    for (let above = parent[node]; above && !isOutermost[node]; above = parent[above])
      if (func[above] === func[node] && func[parent[above]] === func[parent[node]])
        return true;
    return false;
  };
  for (const node of nodesOfFunction(tree, wanted)) {
    if (parent[node] && total[node] && !isRepeat(node))
      callers[func[parent[node]]] += total[node];
    for (let child = firstChild[node]; child; child = nextSibling[child])
      if (total[child] && !isRepeat(child))
        callees[func[child]] += total[child];
  }
  return {callers, callees};
}
