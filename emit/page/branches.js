// The call tree from either end, for the flame graph and the tree view. Only what is looked at gets built.

/**
 * @typedef {{self: number, total: number, baseSelf: number, baseTotal: number}} Figures
 * @typedef {Figures & {func: number, above: ?Branch, depth: number, node: number, stacks: ?number[],
 *                      below: ?Branch[]}} Branch
 *   Top-down it has a `node`. Bottom-up it has `stacks`: pairs of a leaf and of the node that comes next.
 */

/**
 * @param {Shown} shown
 * @param {boolean} isUp
 * @returns {Branch}
 */
function rootBranch({tree, now, base}, isUp) {
  const root = {
    func: -1,
    above: null,
    depth: 0,
    self: 0,
    total: now.byNode.total[0],
    baseSelf: 0,
    baseTotal: base?.byNode.total[0] ?? 0,
    node: 0,
    stacks: isUp ? [] : null,
    below: null
  };
  const self = now.byNode.self, baseSelf = base ? base.byNode.self : self;
  for (let node = 1; isUp && node < tree.size; node++)
    if (self[node] || baseSelf[node])
      root.stacks.push(node, node);
  return root;
}

/**
 * @param {Shown} shown
 * @param {Branch} above
 * @returns {Branch[]}
 */
function calleesBelow({tree, now, base}, above) {
  const below = [];
  for (let node = tree.firstChild[above.node]; node; node = tree.nextSibling[node]) {
    const total = now.byNode.total[node], baseTotal = base ? base.byNode.total[node] : 0;
    if (total || baseTotal)
      below.push({
        func: tree.func[node],
        above,
        depth: above.depth + 1,
        self: now.byNode.self[node],
        total,
        baseSelf: base ? base.byNode.self[node] : 0,
        baseTotal,
        node,
        stacks: null,
        below: null
      });
  }
  return below;
}

/**
 * @param {Shown} shown
 * @param {Branch} above
 * @returns {Branch[]}
 */
function callersBelow({tree, now, base}, above) {
  const byFunction = new Map(), stacks = above.stacks;
  for (let i = 0; i < stacks.length; i += 2) {
    const leaf = stacks[i], node = stacks[i + 1], func = tree.func[node];
    if (!node)
      continue;
    let branch = byFunction.get(func);
    if (!branch)
      byFunction.set(func, branch = {
        func,
        above,
        depth: above.depth + 1,
        self: 0,
        total: 0,
        baseSelf: 0,
        baseTotal: 0,
        node: 0,
        stacks: [],
        below: null
      });
    branch.total += now.byNode.self[leaf];
    branch.baseTotal += base ? base.byNode.self[leaf] : 0;
    branch.stacks.push(leaf, tree.parent[node]);
  }
  const below = [...byFunction.values()];
  for (const branch of above.depth ? [] : below)
    Object.assign(branch, {self: branch.total, baseSelf: branch.baseTotal});
  return below;
}

/**
 * @param {Shown} shown
 * @param {Branch} branch
 * @returns {Branch[]}
 */
const branchesBelow = (shown, branch) => branch.below ??= (branch.stacks ? callersBelow : calleesBelow)(shown, branch);

/**
 * Without building them.
 * @param {Shown} shown
 * @param {Branch} branch
 */
const hasBranches = (shown, branch) => branch.stacks ? branch.stacks.some((node, i) => i % 2 && node)
                                                     : branch.total > branch.self || branch.baseTotal > branch.baseSelf;

/**
 * @param {Branch} branch
 * @returns {number[]} The functions from the root on.
 */
function pathTo(branch) {
  const path = [];
  for (; branch.above; branch = branch.above)
    path.push(branch.func);
  return path.reverse();
}

/**
 * As far as the path still leads.
 * @param {Shown} shown
 * @param {Branch} branch
 * @param {number[]} path
 */
function followPath(shown, branch, path) {
  for (const func of path) {
    const next = branchesBelow(shown, branch).find(each => each.func === func);
    if (!next)
      break;
    branch = next;
  }
  return branch;
}
